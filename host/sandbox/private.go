package sandbox

import (
	"reflect"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// What wazero has no API for is reached through its private fields. If an update
// renames one, the function here does nothing, and a test says so.

// stackSize returns the size of the native stack that wazero keeps for a
// function. Left to itself, it would let each grow to 100 MB.
func stackSize(function api.Function) int {
	if stack := reflect.Indirect(reflect.ValueOf(function)).FieldByName("stack"); stack.Kind() == reflect.Slice {
		return stack.Len()
	}
	return 0
}

// dropBodies frees the Wasm code of a compiled module, which wazero keeps but
// never reads again: megabytes for a Go guest. It returns how much that was.
func dropBodies(compiled wazero.CompiledModule) (bytes int) {
	module := reflect.Indirect(reflect.ValueOf(compiled)).FieldByName("module")
	if module.Kind() != reflect.Pointer {
		return 0
	}
	functions := reflect.NewAt(module.Type().Elem(), module.UnsafePointer()).Elem().FieldByName("CodeSection")
	if functions.Kind() != reflect.Slice {
		return 0
	}
	for i := range functions.Len() {
		if body := functions.Index(i).FieldByName("Body"); body.Kind() == reflect.Slice {
			bytes += body.Len()
			body.SetZero()
		}
	}
	return bytes
}

// setFileCache makes wazero ask code for machine code, and hand it what it compiles.
func setFileCache(cache wazero.CompilationCache, code codeCache) {
	field := reflect.Indirect(reflect.ValueOf(cache)).FieldByName("fileCache")
	if value := reflect.ValueOf(code); field.IsValid() && value.Type().AssignableTo(field.Type()) {
		reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Set(value)
	}
}
