use crate::message::Field;
use crate::{Call, Headers, Request, Response};

/// Outside the gateway a call holds all of its values itself.
#[derive(Default)]
pub(crate) struct Fields([Vec<u8>; Field::ResponseBody as usize + 1]);

impl Fields {
    pub(crate) fn read(&self, field: Field) -> Vec<u8> {
        self.0[field as usize].clone()
    }

    pub(crate) fn write(&mut self, field: Field, value: &[u8]) {
        self.0[field as usize] = value.to_vec();
    }
}

/// Adds a line to the gateway's log; in a test, to standard error.
pub fn log(line: &str) {
    eprintln!("{line}");
}

/// Describes a message for a test: a `GET /`, or its 200 response. Pass that to
/// a hook, then read the changes back from the same value.
#[derive(Default)]
pub struct Sample<'a> {
    pub route: &'a str,
    pub tool: &'a str,
    pub consumer: &'a str,
    pub groups: &'a [&'a str],
    pub claims: &'a str,
    pub arguments: &'a str,
    pub headers: Headers,
    pub body: &'a str,
}

impl Sample<'_> {
    /// A request with the sample's headers and body.
    pub fn request(&self) -> Request {
        self.with_content(Field::RequestHeaders, Field::RequestBody)
    }

    /// A response with the sample's headers and body.
    pub fn response(&self) -> Response {
        Response(self.with_content(Field::ResponseHeaders, Field::ResponseBody))
    }

    fn with_content(&self, headers: Field, body: Field) -> Request {
        let mut fields = Fields::default();
        fields.write(headers, &self.headers.0);
        for (field, value) in [
            (Field::Route, self.route),
            (Field::Tool, self.tool),
            (Field::Consumer, self.consumer),
            (Field::Groups, &self.groups.join("\n")),
            (Field::Claims, self.claims),
            (Field::Arguments, self.arguments),
            (Field::Method, "GET"),
            (Field::Path, "/"),
            (Field::Status, "200"),
            (body, self.body),
        ] {
            fields.write(field, value.as_bytes());
        }
        Request(Call { fields })
    }
}
