package filter

import (
	"errors"
	"unsafe"

	"github.com/sluice/sluice/guest-sdk/abi"
)

// An instance handles one message at a time, so one set of buffers serves all.
var (
	hooks    Hooks
	call     Call
	request  = Request{&call}
	response = Response{&call}
)

var registered func([]byte) (Hooks, error)

func register(configure func([]byte) (Hooks, error)) { registered = configure }

//go:wasmexport sluice_abi_v1
func version() {}

//go:wasmexport configure
func configure() abi.Outcome {
	if registered == nil {
		return conclude(errors.New("the filter must call filter.Register from an init function; main never runs"))
	}
	var err error
	if hooks, err = registered(call.get(abi.Config)); err != nil {
		return conclude(errors.New(err.Error())) // a load has no caller to reject
	}
	outcome := abi.Continue
	if hooks.OnRequest == nil {
		outcome |= abi.SkipRequests
	}
	if hooks.OnResponse == nil {
		outcome |= abi.SkipResponses
	}
	return outcome
}

//go:wasmexport on_request
func onRequest() abi.Outcome {
	call.known = 0
	return conclude(hooks.OnRequest(&request))
}

//go:wasmexport on_response
func onResponse() abi.Outcome {
	call.known = 0
	return conclude(hooks.OnResponse(&response))
}

// conclude turns a hook's result into the ABI's outcome and reason.
func conclude(err error) abi.Outcome {
	if err == nil {
		return abi.Continue
	}
	var rejection *Rejection
	if !errors.As(err, &rejection) {
		call.set(abi.Reason, []byte(err.Error()))
		return abi.Fail
	}
	call.set(abi.Reason, []byte(rejection.Message))
	if rejection.Status != 0 {
		call.setStatus(rejection.Status)
	}
	return abi.Reject
}

//go:wasmimport sluice read
//go:noescape
func importedRead(field abi.Field, buffer *byte, capacity uint32) uint32

//go:wasmimport sluice write
//go:noescape
func importedWrite(field abi.Field, value *byte, length uint32)

//go:wasmimport sluice log
func hostLog(line string)

func hostRead(field abi.Field, buffer []byte) []byte {
	length := importedRead(field, unsafe.SliceData(buffer), uint32(cap(buffer)))
	if int(length) > cap(buffer) {
		// The slack spares a new buffer for each slightly longer message.
		buffer = make([]byte, length, length+length/8)
		importedRead(field, unsafe.SliceData(buffer), length)
	}
	return buffer[:length]
}

func hostWrite(field abi.Field, value []byte) {
	importedWrite(field, unsafe.SliceData(value), uint32(len(value)))
}
