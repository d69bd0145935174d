package budget

import (
	"math/bits"
	"slices"
	"sync"
)

// A new buffer of several megabytes costs more than filling it does: the
// kernel maps it page by page, and Go clears it. So large buffers come in a few
// sizes, and wait in pools that the garbage collector empties.

// spares has the pools, by sizeClass.
var spares [4 * bits.UintSize]sync.Pool

// sizeClass rounds a size up by at most a quarter, and numbers the result.
func sizeClass(size int) (class, rounded int) {
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1 // from 5 to 8
	return 4*shift + steps - 5, steps << shift
}

// Grow is slices.Grow, with a spare buffer where a large one is needed.
func Grow(buffer []byte, more int) []byte {
	size := len(buffer) + more
	if size <= cap(buffer) || size <= MaxKept {
		return slices.Grow(buffer, more)
	}
	class, rounded := sizeClass(size)
	if spare, ok := spares[class].Get().(*[]byte); ok {
		return append(*spare, buffer...)
	}
	return append(make([]byte, 0, rounded), buffer...)
}

// Recycle empties a buffer for its owner's next use. A large one goes to the
// spares instead, because no claim would count it while it serves a small body.
// Nothing may refer to the buffer afterwards.
func Recycle(buffer []byte) []byte {
	if cap(buffer) <= MaxKept {
		return buffer[:0]
	}
	if class, rounded := sizeClass(cap(buffer)); rounded == cap(buffer) {
		spares[class].Put(new(buffer[:0]))
	}
	return nil
}
