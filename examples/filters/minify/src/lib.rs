//! Takes the white space out of JSON responses, which saves the model's tokens.

use sluice_filter::{export, Error, Filter, Response};

struct Minify;

export!(Minify: on_response);

impl Filter for Minify {
    fn configure(_config: &[u8]) -> Result<Self, Error> {
        Ok(Minify)
    }

    fn on_response(&mut self, response: &mut Response) -> Result<(), Error> {
        if response.headers().get("Content-Type").is_some_and(is_json) {
            let mut body = response.body();
            minify(&mut body);
            response.set_body(&body);
        }
        Ok(())
    }
}

fn is_json(content_type: &[u8]) -> bool {
    let media_type = content_type.split(|&byte| byte == b';').next();
    let media_type = media_type.unwrap_or_default().trim_ascii();
    media_type.ends_with(b"/json") || media_type.ends_with(b"+json")
}

fn minify(json: &mut Vec<u8>) {
    let (mut in_string, mut escaped) = (false, false);
    json.retain(|&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use sluice_filter::Sample;

    #[test]
    fn keeps_strings_and_other_types() {
        let body = r#"{ "a b": "c \" d\\", "e": [ 1, 2 ] }"#;
        for (content_type, want) in [
            (
                "application/json; charset=utf-8",
                r#"{"a b":"c \" d\\","e":[1,2]}"#,
            ),
            ("text/plain", body),
        ] {
            let mut sample = Sample {
                body,
                ..Sample::default()
            };
            sample.headers.set("content-type", content_type);
            let mut response = sample.response();
            assert_eq!(Minify.on_response(&mut response), Ok(()));
            assert_eq!(response.body(), want.as_bytes());
        }
    }
}
