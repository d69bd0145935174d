//! A Sluice filter. It adds "filtered": true to responses that are JSON objects.

use sluice_filter::{export, Error, Filter, Response};

struct Starter;

// Add on_request here when you implement it.
export!(Starter: on_response);

impl Filter for Starter {
    fn configure(_config: &[u8]) -> Result<Self, Error> {
        Ok(Starter)
    }

    fn on_response(&mut self, response: &mut Response) -> Result<(), Error> {
        let body = response.body();
        if let [b'{', members @ .., b'}'] = body.trim_ascii() {
            let members = members.trim_ascii();
            let comma: &[u8] = if members.is_empty() { b"" } else { b"," };
            response.set_body(&[b"{", members, comma, br#""filtered":true}"#].concat());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use sluice_filter::Sample;

    #[test]
    fn marks_objects_only() {
        for (body, want) in [
            (r#"{"a":1}"#, r#"{"a":1,"filtered":true}"#),
            ("{ }", r#"{"filtered":true}"#),
            ("[1]", "[1]"),
        ] {
            let sample = Sample {
                body,
                ..Sample::default()
            };
            let mut response = sample.response();
            assert_eq!(Starter.on_response(&mut response), Ok(()));
            assert_eq!(response.body(), want.as_bytes());
        }
    }
}
