package filters

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/filters/internal/sources"
)

func TestModuleIsBuiltFromTheseSources(t *testing.T) {
	want, err := sources.Describe(Packed)
	if err != nil {
		t.Fatal(err)
	}
	recorded, err := os.ReadFile(sources.Record)
	if err != nil || !slices.Equal(strings.Fields(string(recorded)), strings.Fields(want)) {
		t.Fatalf("%s is out of date: run `make filters` and commit the result (%v)", sources.Module, err)
	}
}
