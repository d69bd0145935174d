;; A whole filter: it wraps each response body as {"data":BODY}.
;; Assemble it with `wat2wasm example.wat`.
(module
  (import "sluice" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "sluice" "write" (func $write (param i32 i32 i32)))

  (memory (export "memory") 1)
  (data (i32.const 0) "{\"data\":")
  (global $response_body i32 (i32.const 15))

  (func (export "sluice_abi_v1"))

  (func (export "on_response") (result i32)
    (local $len i32) (local $missing i32)
    ;; With no room offered, read only tells the length.
    (local.set $len (call $read (global.get $response_body) (i32.const 0) (i32.const 0)))
    (local.set $missing (i32.sub
      (i32.add (i32.shr_u (i32.add (local.get $len) (i32.const 9)) (i32.const 16)) (i32.const 1))
      (memory.size)))
    (if (i32.gt_s (local.get $missing) (i32.const 0))
      (then (drop (memory.grow (local.get $missing)))))

    (drop (call $read (global.get $response_body) (i32.const 8) (local.get $len)))
    (i32.store8 offset=8 (local.get $len) (i32.const 125)) ;; }
    (call $write (global.get $response_body) (i32.const 0) (i32.add (local.get $len) (i32.const 9)))
    (i32.const 0))) ;; continue
