;; The conformance guest by hand. conformance_test.go says what it must do.
(module
  (import "sluice" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "sluice" "write" (func $write (param i32 i32 i32)))
  (import "sluice" "log" (func $log (param i32 i32)))

  (memory (export "memory") 32)
  (data (i32.const 0) "no")
  (data (i32.const 8) "429")
  (data (i32.const 16) "hello")
  (data (i32.const 24) "PUT")
  (data (i32.const 32) "/new")
  (data (i32.const 40) "q=2")
  (data (i32.const 48) "X-Filter: yes\n")
  (global $buffer i32 (i32.const 64))
  (global $end (mut i32) (i32.const 0))

  (func (export "sluice_abi_v1"))

  ;; Appends the fields from $field to $last to the buffer, each with a bar after it.
  (func $append (param $field i32) (param $last i32)
    (loop $next
      (global.set $end (i32.add (global.get $end)
        (call $read (local.get $field) (global.get $end) (i32.const 0x100000))))
      (i32.store8 (global.get $end) (i32.const 124))
      (global.set $end (i32.add (global.get $end) (i32.const 1)))
      (br_if $next (i32.le_u
        (local.tee $field (i32.add (local.get $field) (i32.const 1)))
        (local.get $last)))))

  (func $flush (param $field i32)
    (call $write (local.get $field) (global.get $buffer) (i32.sub (global.get $end) (global.get $buffer))))

  (func $first_byte (param $field i32) (result i32)
    (global.set $end (global.get $buffer))
    (call $append (local.get $field) (local.get $field))
    (global.set $end (global.get $buffer))
    (i32.load8_u (global.get $buffer)))

  (func $refuse (param $outcome i32) (result i32)
    (call $write (i32.const 1) (i32.const 0) (i32.const 2))
    (local.get $outcome))

  (func (export "configure") (result i32)
    (if (result i32) (i32.eq (call $first_byte (i32.const 0)) (i32.const 48)) ;; 0
      (then (call $refuse (i32.const 2)))
      (else (i32.const 0))))

  (func (export "on_request") (result i32)
    (if (i32.eq (call $first_byte (i32.const 3)) (i32.const 114)) ;; reject
      (then
        (call $write (i32.const 13) (i32.const 8) (i32.const 3))
        (return (call $refuse (i32.const 1)))))
    (if (i32.eq (call $first_byte (i32.const 3)) (i32.const 102)) ;; fail
      (then (return (call $refuse (i32.const 2)))))
    (call $log (i32.const 16) (i32.const 5))
    (call $append (i32.const 0) (i32.const 0))
    (call $append (i32.const 2) (i32.const 12))
    (call $flush (i32.const 12))
    (call $write (i32.const 8) (i32.const 24) (i32.const 3))
    (call $write (i32.const 9) (i32.const 32) (i32.const 4))
    (call $write (i32.const 10) (i32.const 40) (i32.const 3))
    (call $write (i32.const 11) (i32.const 48) (i32.const 14))
    (i32.const 0))

  (func (export "on_response") (result i32)
    (global.set $end (global.get $buffer))
    (call $append (i32.const 8) (i32.const 15))
    (call $flush (i32.const 15))
    (call $write (i32.const 13) (i32.const 8) (i32.const 3))
    (call $write (i32.const 14) (i32.const 48) (i32.const 14))
    (i32.const 0)))
