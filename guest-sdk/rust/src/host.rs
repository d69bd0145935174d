//! The ABI's imports, and the bodies of the exports that `export!` declares.

use crate::message::Field;
use crate::{Call, Error, Filter, Request, Response};

mod imports {
    #[link(wasm_import_module = "sluice")]
    extern "C" {
        pub fn read(field: u32, buffer: *mut u8, capacity: usize) -> usize;
        pub fn write(field: u32, value: *const u8, length: usize);
        pub fn log(line: *const u8, length: usize);
    }
}

const CONTINUE: u32 = 0;
const REJECT: u32 = 1;
const FAIL: u32 = 2;

/// Room that spares most fields a second call to the gateway.
const FIRST_TRY: usize = 4096;

pub(crate) struct Fields;

impl Fields {
    pub(crate) fn read(&self, field: Field) -> Vec<u8> {
        let mut value = Vec::with_capacity(FIRST_TRY);
        loop {
            // SAFETY: the gateway writes at most `capacity` bytes.
            let length =
                unsafe { imports::read(field as u32, value.as_mut_ptr(), value.capacity()) };
            if length <= value.capacity() {
                // SAFETY: the field fitted, so the gateway wrote all of it.
                unsafe { value.set_len(length) };
                return value;
            }
            value = Vec::with_capacity(length);
        }
    }

    pub(crate) fn write(&mut self, field: Field, value: &[u8]) {
        // SAFETY: the gateway only reads the range, and only during the call.
        unsafe { imports::write(field as u32, value.as_ptr(), value.len()) }
    }
}

/// Adds a line to the gateway's log.
pub fn log(line: &str) {
    // SAFETY: as in `write`.
    unsafe { imports::log(line.as_ptr(), line.len()) }
}

pub fn configure<F: Filter>(slot: &mut Option<F>) -> u32 {
    std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    conclude(F::configure(&Fields.read(Field::Config)).map(|filter| *slot = Some(filter)))
}

pub fn on_request<F: Filter>(slot: &mut Option<F>) -> u32 {
    let mut request = Request(Call { fields: Fields });
    slot.as_mut()
        .map_or(FAIL, |filter| conclude(filter.on_request(&mut request)))
}

pub fn on_response<F: Filter>(slot: &mut Option<F>) -> u32 {
    let mut response = Response(Request(Call { fields: Fields }));
    slot.as_mut()
        .map_or(FAIL, |filter| conclude(filter.on_response(&mut response)))
}

fn conclude(result: Result<(), Error>) -> u32 {
    match result {
        Ok(()) => CONTINUE,
        Err(Error::Reject { message, status }) => {
            Fields.write(Field::Reason, message.as_bytes());
            if let Some(status) = status {
                Fields.write(Field::Status, status.to_string().as_bytes());
            }
            REJECT
        }
        Err(Error::Fail(reason)) => {
            Fields.write(Field::Reason, reason.as_bytes());
            FAIL
        }
    }
}
