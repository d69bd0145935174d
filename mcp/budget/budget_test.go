package budget_test

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/mcp/budget"
)

func TestLargeBodiesAreRefusedOnceOthersHaveUsedTheBudget(t *testing.T) {
	var first, second, third budget.Claim
	cover := func(what string, claim *budget.Claim, size int, want error) {
		t.Helper()
		if err := claim.Cover(size); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	cover("the first", &first, budget.DefaultLimit-1, nil)
	cover("just under the limit", &second, budget.Small+1, nil)
	second.Release()
	cover("growing", &first, budget.DefaultLimit, nil)
	cover("at the limit", &second, budget.Small+1, budget.ErrFull)
	cover("a small body", &third, budget.Small, nil)
	cover("a body that is alone", &first, 2*budget.DefaultLimit, nil)
	first.Release()
	first.Release()
	if used := budget.InUse(); used != 0 {
		t.Errorf("%d bytes are still claimed", used)
	}
}
