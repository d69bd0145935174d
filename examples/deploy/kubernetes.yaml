# For Kubernetes 1.30 or later. Set the image, make the secret, and apply:
#   kubectl create secret generic sluice --from-literal=DECK_WEATHER_KEY=... \
#     --from-literal=DECK_WEATHER_URL=https://api.openweathermap.org/data/2.5/weather \
#     --from-literal=SLUICE_ADMIN_TOKEN=... --from-literal=SLUICE_CLUSTER_SECRET=...
apiVersion: v1
kind: ConfigMap
metadata: {name: sluice}
data:
  kong.yaml: |
    _format_version: "3.0"
    plugins:
    - name: prometheus
      config: {ai_metrics: true, status_code_metrics: true}
    services:
    - name: weather
      url: ${{ env "DECK_WEATHER_URL" }}
      routes:
      - name: weather
        paths: [/mcp]
        plugins:
        - name: ai-mcp-proxy
          config:
            mode: conversion-listener
            tools:
            - name: current-weather
              description: Get the current weather at a latitude and longitude.
              query: {appid: ['${{ env "DECK_WEATHER_KEY" }}']}
              parameters:
              - {name: lat, in: query, required: true, schema: {type: number}}
              - {name: lon, in: query, required: true, schema: {type: number}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sluice}
spec:
  replicas: 2
  selector:
    matchLabels: {app: sluice}
  template:
    metadata:
      labels: {app: sluice}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8001"}
    spec:
      automountServiceAccountToken: false
      # The variables for a Service named sluice would begin as Sluice's own settings do.
      enableServiceLinks: false
      # The pause below, and then --shutdown-timeout.
      terminationGracePeriodSeconds: 35
      containers:
      - name: sluice
        image: sluice
        imagePullPolicy: IfNotPresent
        args: [serve, -c, /etc/sluice/kong.yaml, "--listen=0.0.0.0:8000", "--admin-listen=0.0.0.0:8001",
          --filter-memory-mb=384, --body-memory-mb=64]
        envFrom:
        - secretRef: {name: sluice}
        ports:
        - {name: mcp, containerPort: 8000}
        - {name: admin, containerPort: 8001}
        startupProbe:
          httpGet: {path: /health, port: admin}
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /health, port: admin}
        readinessProbe:
          httpGet: {path: /ready, port: admin}
        lifecycle:
          # Calls keep coming until every node has heard that the pod is going.
          preStop: {sleep: {seconds: 5}}
        resources:
          # The request covers ordinary calls, also with jq. The limit adds what the two flags above allow.
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 1024Mi}
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        # As a folder: Kubernetes never updates a subPath.
        - {name: config, mountPath: /etc/sluice, readOnly: true}
        - {name: cache, mountPath: /cache}
        - {name: state, mountPath: /state}
      volumes:
      - {name: config, configMap: {name: sluice}}
      - {name: cache, emptyDir: {}}
      # This store ends with its pod. For pin_tools, put SLUICE_REDIS in the secret: replicas then share one that lasts.
      - {name: state, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: sluice}
spec:
  selector: {app: sluice}
  ports:
  - {name: mcp, port: 8000, targetPort: mcp}
