package rawjson_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice/sluice/guest-sdk/rawjson"
)

// The tests here hold the package against encoding/json and edits of its tree.

func decode(t *testing.T, text []byte) (tree any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil || !json.Valid(text) {
		t.Fatalf("%s is not JSON: %v", text, err)
	}
	return tree
}

// walk builds the same tree with the package's own readers.
func walk(value rawjson.Value) any {
	switch value.Kind() {
	case rawjson.Object:
		object := map[string]any{}
		for name, member := range value.Members() {
			object[name] = walk(member)
		}
		return object
	case rawjson.Array:
		array := []any{}
		for _, element := range value.Elements() {
			array = append(array, walk(element))
		}
		return array
	case rawjson.String:
		text, _ := value.Text()
		return text
	case rawjson.Boolean:
		truth, _ := value.Bool()
		return truth
	case rawjson.Number:
		return json.Number(value.String())
	}
	return nil
}

// deleteFrom changes the tree, and returns it with the number of values removed.
func deleteFrom(tree any, path []string) (_ any, removed int) {
	visit := func(child any) (_ any, keep bool) {
		if len(path) == 1 {
			removed++
			return nil, false
		}
		child, below := deleteFrom(child, path[1:])
		removed += below
		return child, true
	}
	switch node := tree.(type) {
	case map[string]any:
		for _, name := range slices.Collect(maps.Keys(node)) {
			if path[0] == "*" || path[0] == name {
				var keep bool
				if node[name], keep = visit(node[name]); !keep {
					delete(node, name)
				}
			}
		}
	case []any:
		kept := []any{}
		for i, child := range node {
			keep := true
			if index, err := strconv.ParseUint(path[0], 10, 31); path[0] == "*" || err == nil && int(index) == i {
				child, keep = visit(child)
			}
			if keep {
				kept = append(kept, child)
			}
		}
		return kept, removed
	}
	return tree, removed
}

// compare returns whether the path led to anything.
func compare(t *testing.T, text []byte, path string) bool {
	value, err := rawjson.Parse(text)
	if valid := json.Valid(bytes.TrimPrefix(text, []byte("\uFEFF"))); valid != (err == nil) {
		t.Fatalf("%q: %v, but encoding/json says %t", text, err, valid)
	}
	if err != nil || !utf8.Valid(text) || !utf8.ValidString(path) || strings.Contains(path, `\`) {
		return false
	}
	if got, want := walk(value), decode(t, value.Bytes()); !reflect.DeepEqual(got, want) {
		t.Fatalf("%s was read as %v", text, got)
	}
	steps := strings.Split(path, ".")
	want, removed := deleteFrom(decode(t, value.Bytes()), steps)
	if got := value.Delete(path); !reflect.DeepEqual(decode(t, got.Bytes()), want) {
		t.Fatalf("%s without %s is %s", text, path, got)
	}
	single := !slices.Contains(steps, "*")
	if got := value.Get(path); single && (got.Kind() != rawjson.Missing) != (removed == 1) {
		t.Fatalf("%s in %s is %s", path, text, got)
	}
	if changed, err := value.Set(path, rawjson.Text(string(text))); err == nil {
		rest, _ := deleteFrom(decode(t, changed.Bytes()), steps)
		if got, _ := changed.Get(path).Text(); single && (got != string(text) || removed == 1 && !reflect.DeepEqual(rest, want)) {
			t.Fatalf("%s with %s set is %s", text, path, changed)
		}
	}
	return removed > 0
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand, depth int) string {
	space := func() string { return pick(random, "", "", " ", "\r\n\t") }
	if depth == 0 || random.IntN(5) == 0 {
		return pick(random, "null", "true", "false", "-0", "1.10", "2E+7", `""`, `"}],\\"`, `"a longer \"text\" in é"`, `"\ud83d\ude00\ud83d\n"`)
	}
	brackets, children := pick(random, "[]", "{}", "{}"), make([]string, random.IntN(5))
	for i := range children {
		if brackets == "{}" {
			children[i] = space() + pick(random, `"a"`, `"\u0061"`, `"b"`, `"ab"`, `"0"`, `""`) + space() + ":"
		}
		children[i] += space() + randomText(random, depth-1) + space()
	}
	return brackets[:1] + strings.Join(children, ",") + space() + brackets[1:]
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	random, hits := rand.New(rand.NewPCG(1, 2)), 0
	for range 4000 {
		text, steps := []byte(randomText(random, 3)), make([]string, 1+random.IntN(3))
		for i := range steps {
			steps[i] = pick(random, "a", "a", "b", "0", "1", "*", "")
		}
		if compare(t, text, strings.Join(steps, ".")) {
			hits++
		}
		text[random.IntN(len(text))] = pick(random, `"`, `\`, ",", ":", "}", "]", "0", "e", ".", "-", " ", "\x00", "\x1f")[0]
		compare(t, text, "a")
	}
	if hits < 400 {
		t.Errorf("only %d paths led to a value", hits)
	}
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add([]byte(randomText(random, 3)), pick(random, "a", "a.0", "*.b"))
	}
	f.Fuzz(func(t *testing.T, text []byte, path string) {
		if len(text)+len(path) < 5000 { // encoding/json stops at 10,000 levels
			compare(t, text, path)
		}
	})
}
