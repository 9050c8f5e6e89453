(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "register_get" (func $get (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "defer" (func $defer (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "sys.attempt")

  ;; Asks for as many retries as the document's first digit says, or for ever after a letter.
  (func (export "flaky") (result i32)
    (drop (call $read (i32.const 64) (i32.const 64)))
    (drop (call $get (i32.const 0) (i32.const 11) (i32.const 128) (i32.const 64)))
    (select (i32.const 2) (i32.const 0) (i32.le_u (i32.load8_u (i32.const 128)) (i32.load8_u (i32.const 64)))))

  ;; Leaves the answer to someone else.
  (func (export "later") (result i32)
    (call $defer (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))))
