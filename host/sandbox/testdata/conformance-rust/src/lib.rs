//! The conformance guest in Rust. conformance_test.go says what it must do.

use sluice_filter::{export, log, Error, Filter, Headers, Request, Response};

struct Conformance(Vec<u8>);

export!(Conformance: on_request, on_response);

impl Filter for Conformance {
    fn configure(config: &[u8]) -> Result<Self, Error> {
        match config {
            b"0" => Err(Error::Fail("no".into())),
            _ => Ok(Conformance(config.to_vec())),
        }
    }

    fn on_request(&mut self, r: &mut Request) -> Result<(), Error> {
        match r.tool().as_str() {
            "reject" => {
                return Err(Error::Reject {
                    message: "no".into(),
                    status: Some(429),
                })
            }
            "fail" => return Err(Error::Fail("no".into())),
            "panic" => panic!("logarithm {}", (r.body().len() as f64).ln()),
            _ => log("hello"),
        }
        let groups: String = r
            .groups()
            .iter()
            .map(|group| format!("{group}\n"))
            .collect();
        let texts = [
            r.route(),
            r.tool(),
            r.consumer(),
            groups,
            r.claims(),
            r.arguments(),
            r.method(),
            r.path(),
            r.query(),
        ];
        r.set_body(&join(&[
            &self.0,
            texts.join("|").as_bytes(),
            &lines(&r.headers()),
            &r.body(),
        ]));
        r.set_method("PUT");
        r.set_path("/new");
        r.set_query("q=2");
        r.set_headers(&changed(r.headers()));
        Ok(())
    }

    fn on_response(&mut self, r: &mut Response) -> Result<(), Error> {
        let (sent, status) = (r.request(), r.status().to_string());
        r.set_body(&join(&[
            [sent.method(), sent.path(), sent.query()]
                .join("|")
                .as_bytes(),
            &lines(&sent.headers()),
            &sent.body(),
            status.as_bytes(),
            &lines(&r.headers()),
            &r.body(),
        ]));
        r.set_status(429);
        r.set_headers(&changed(r.headers()));
        Ok(())
    }
}

fn join(values: &[&[u8]]) -> Vec<u8> {
    [&values.join(&b'|')[..], b"|"].concat()
}

fn lines(headers: &Headers) -> Vec<u8> {
    headers
        .iter()
        .flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\n"].concat())
        .collect()
}

fn changed(mut headers: Headers) -> Headers {
    headers.remove("accept");
    headers.set("X-Filter", "yes");
    headers
}
