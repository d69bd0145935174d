;; Hashes the body with each form of vector, table and bulk instruction. Their
;; operands are full of bytes that read as loop, call and end if misaligned.
(module
  (import "sluice" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "sluice" "write" (func $write (param i32 i32 i32)))

  (type $mixer (func (param v128) (result v128)))
  (memory (export "memory") 4)
  (table $table 4 funcref)
  (global $chosen funcref (ref.func $rotate))
  (elem $passive funcref (ref.func $square) (ref.null func))
  (elem declare func $rotate)
  (data $salt "\03\10\0b\03\10\0b\03\10")

  (func (export "sluice_abi_v1"))

  (func $rotate (type $mixer)
    (i8x16.shuffle 3 16 11 2 4 12 13 14 15 0 1 5 6 7 8 9 (local.get 0) (local.get 0)))

  (func $square (type $mixer)
    (i32x4.add (i32x4.mul (local.get 0) (local.get 0)) (i32x4.shr_u (local.get 0) (i32.const 3))))

  (func (export "on_response") (result i32) (local $at i32) (local $sum v128)
    (table.init $table $passive (i32.const 0) (i32.const 0) (i32.const 2))
    (table.fill $table (i32.const 1) (global.get $chosen) (i32.const 1))
    (table.copy $table $table (i32.const 2) (i32.const 0) (i32.const 2))
    (memory.fill (i32.const 0) (i32.const 7) (i32.const 0x40000))
    (memory.fill (i32.const 3) (i32.const 0) (i32.const 43))
    (memory.init $salt (i32.const 11) (i32.const 0) (i32.const 8))
    (memory.copy (i32.const 5) (i32.const 3) (i32.const 27))
    (local.set $at (call $read (i32.const 15) (i32.const 64) (i32.const 0x30000)))
    (local.set $at (i32.add (local.get $at) (i32.const 64)))

    (v128.const i8x16 3 16 11 3 16 11 3 16 11 3 16 11 3 16 11 3)
    (loop $next (param v128) (result v128)
      (v128.xor (v128.load offset=3 (local.get $at)))
      (i16x8.add (v128.load32_zero offset=11 (local.get $at)))
      (call_indirect $table (type $mixer) (i32.and (local.get $at) (i32.const 3)))
      (local.set $sum)
      (v128.load8_lane offset=16 3 (local.get $at) (local.get $sum))
      (i8x16.replace_lane 11 (i8x16.extract_lane_u 3 (local.get $sum)))
      (select (result v128) (f32x4.splat (f32.const 0x1.06200cp-105))
        (i32.trunc_sat_f64_s (f64.const 3.5)))
      (br_if $next (i32.ge_s (local.tee $at (i32.sub (local.get $at) (i32.const 1))) (i32.const 0))))
    (local.set $sum)
    (v128.store (i32.const 48) (local.get $sum))
    (call $write (i32.const 15) (i32.const 0) (i32.const 64))
    (i32.const 0)))
