# From the project's root: docker build -f examples/deploy/Dockerfile -t sluice .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION=dev
RUN make release PLATFORMS=linux/$TARGETARCH VERSION=$VERSION && mv dist/sluice-* /sluice && mkdir /cache /state

# Machine code for the built-in filters goes into the program, so that no container compiles them.
# This stage runs on the target's processor, which for another platform takes emulation.
FROM scratch AS precompile
COPY --from=build /sluice /plain
RUN ["/plain", "bundle", "--builtins", "-o", "/sluice"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=precompile /sluice /usr/local/bin/
# For your own filters once compiled, and the admin token. Sluice runs without it too.
COPY --from=build --chown=65532:65532 /cache /cache
# For the store. Mount a named volume here if the configuration needs one.
COPY --from=build --chown=65532:65532 /state /state
VOLUME /state
ENV XDG_CACHE_HOME=/cache SLUICE_DATA_DIR=/state SLUICE_LISTEN=0.0.0.0:8000
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/sluice"]
CMD ["serve", "-c", "/etc/sluice/kong.yaml"]
