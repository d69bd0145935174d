// Package abi holds the numbers and names of the guest ABI, version 1, which
// ABI.md specifies. The gateway and the Go SDK share it; it imports nothing.
package abi

// Field names one value that a filter can read or write.
type Field uint32

// The fields, in the order of their numbers.
const (
	Config Field = iota
	Reason
	Route
	Tool
	Consumer
	Groups
	Claims
	Arguments
	Method
	Path
	Query
	RequestHeaders
	RequestBody
	Status
	ResponseHeaders
	ResponseBody

	// FieldCount is one more than the last field.
	FieldCount
)

// Outcome is what an exported function returns.
type Outcome uint32

// The outcomes. The two Skip flags are for configure and may be combined.
const (
	Continue      Outcome = 0
	Reject        Outcome = 1
	Fail          Outcome = 2
	SkipRequests  Outcome = 4
	SkipResponses Outcome = 8
)
