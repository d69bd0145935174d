package rawjson_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/rawjson"
)

func parse(t testing.TB, text string) rawjson.Value {
	t.Helper()
	value, err := rawjson.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestEditsKeepTheRestOfTheText(t *testing.T) {
	const pretty = "{\n  \"z\": 1.10,\n  \"a\": [1, 2, 3]\n}"
	for _, test := range []struct{ text, path, got, set, deleted string }{
		{pretty, "z", "1.10", "{\n  \"z\": 0,\n  \"a\": [1, 2, 3]\n}", "{\n  \"a\": [1, 2, 3]\n}"},
		{pretty, "a.1", "2", "{\n  \"z\": 1.10,\n  \"a\": [1, 0, 3]\n}", "{\n  \"z\": 1.10,\n  \"a\": [1, 3]\n}"},
		{pretty, "b.c", "", "{\n  \"z\": 1.10,\n  \"a\": [1, 2, 3],\"b\":{\"c\":0}\n}", pretty},
		{"\uFEFF{ }\r\n", "a", "", `{"a":0 }`, `{ }`},
		{`{"key":1,"b":2,"\u006bey":3}`, "key", "3", `{"key":0,"b":2,"\u006bey":0}`, `{"b":2}`},
		{`{"a":{"b":1},"a":{}}`, "a.b", "", `{"a":{"b":0},"a":{"b":0}}`, `{"a":{},"a":{}}`},
		{`[{"a":1},{},null]`, "*.a", "[1]", `[{"a":0},{"a":0},{"a":0}]`, `[{},{},null]`},
		{`{"a":1}`, "b.*", "[]", `{"a":1}`, `{"a":1}`},
		{`{"a.*\\":1,"a":{"x":2}}`, rawjson.Escape(`a.*\`), "1", `{"a.*\\":0,"a":{"x":2}}`, `{"a":{"x":2}}`},
		{`{"a":"text"}`, "a.b", "", "cannot set a.b: a value on the way is neither an object nor an array", `{"a":"text"}`},
		{`[1]`, "1", "", "cannot set 1: an array on the way has no such element", `[1]`},
	} {
		value := parse(t, test.text)
		changed, err := value.Set(test.path, rawjson.Int(0))
		set := changed.String()
		if err != nil {
			set = err.Error()
		}
		if got, deleted := value.Get(test.path).String(), value.Delete(test.path).String(); got != test.got || set != test.set || deleted != test.deleted {
			t.Errorf("%s in %s:\nGet gave %s\nSet gave %s\nDelete gave %s", test.path, test.text, got, set, deleted)
		}
	}
}

func TestScalars(t *testing.T) {
	var missing rawjson.Value
	built, _ := missing.Set("a", missing.Get("b").Delete("c"))
	for _, test := range []struct{ got, want string }{
		{fmt.Sprint(parse(t, "9007199254740995").Int()), "9007199254740995 true"},
		{fmt.Sprint(parse(t, "1.5").Int()), "0 false"},
		{fmt.Sprint(parse(t, `"1"`).Float()), "0 false"},
		{fmt.Sprint(parse(t, "1e999").Float()), "+Inf false"},
		{fmt.Sprint(parse(t, "1").Text()), "false"},
		{fmt.Sprint(parse(t, "false").Bool()), "false true"},
		{fmt.Sprint(missing.Bool()), "false false"},
		{built.String(), `{"a":null}`},
		{rawjson.List(rawjson.Float(31e6), rawjson.Float(1e21), rawjson.Float(math.NaN()), rawjson.Bool(true), missing).String(), "[31000000,1e+21,null,true,null]"},
		{rawjson.Text("<é\"\n\x01\xff").String(), `"<é\"\n\u0001` + "\uFFFD" + `"`},
	} {
		if test.got != test.want {
			t.Errorf("got %s, want %s", test.got, test.want)
		}
	}
}

func TestSyntaxErrorSaysWhere(t *testing.T) {
	if value, err := rawjson.Parse([]byte(`{"a":1,}`)); fmt.Sprint(err) != "not valid JSON at byte 7" || value.Kind() != rawjson.Missing {
		t.Errorf("got %s, %v", value, err)
	}
}

func TestDeepNesting(t *testing.T) {
	deep := strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6)
	if got := parse(t, `{"a":`+deep+`,"b":1}`).Delete("a").String(); got != `{"b":1}` {
		t.Errorf("got %.40s", got)
	}
}
