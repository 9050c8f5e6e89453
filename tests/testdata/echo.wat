;; Writes its input back, up to 32 KiB. The register "note" comes back as
;; return.note, and "edge" names an edge. The other entries misbehave.
(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "document_write" (func $write (param i32 i32)))
  (import "sluice_v1" "register_get" (func $get (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "register_set" (func $set (param i32 i32 i32 i32)))
  (import "sluice_v1" "error_set" (func $error (param i32 i32)))
  (import "sluice_v1" "log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "return.note")
  (data (i32.const 16) "return.edgename")
  (data (i32.const 32) "spinning")

  ;; Copies the register named by the four letters after "return." to that name.
  (func $return (param $name i32) (param $name_len i32) (local $len i32)
    (local.set $len (call $get (i32.add (local.get $name) (i32.const 7)) (i32.const 4) (i32.const 1024) (i32.const 32768)))
    (if (i32.ge_s (local.get $len) (i32.const 0))
      (then (call $set (local.get $name) (local.get $name_len) (i32.const 1024) (local.get $len)))))

  (func (export "process") (result i32)
    (call $return (i32.const 0) (i32.const 11))
    (call $return (i32.const 16) (i32.const 15))
    (call $write (i32.const 1024) (call $read (i32.const 1024) (i32.const 32768)))
    (i32.const 0))

  (func (export "fail") (result i32)
    (call $error (i32.const 1024) (call $read (i32.const 1024) (i32.const 32768)))
    (i32.const 1))

  (func (export "spin") (result i32)
    (call $log (i32.const 1) (i32.const 32) (i32.const 8))
    (loop $forever (br $forever))
    (i32.const 0)))
