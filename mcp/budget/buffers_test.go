package budget_test

import (
	"testing"

	"github.com/sluice/sluice/mcp/budget"
)

func TestGrowKeepsTheContentAndAddsLittleRoom(t *testing.T) {
	for size := budget.MaxKept; size < 8<<20; size += size/7 + 1 {
		for range 2 { // the second may be a spare
			grown := budget.Grow([]byte("kept"), size)
			if room := cap(grown) - len(grown); string(grown) != "kept" || room < size || room > size+size/4+8 {
				t.Fatalf("asking for %d gave %.10q with room for %d", size, grown, room)
			}
			if budget.Recycle(append(grown, "left behind"...)) != nil {
				t.Fatalf("a buffer of %d stays with its owner", cap(grown))
			}
		}
	}
}
