package narrow

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/mcp"
	"github.com/sluice/sluice/mcp/internal/wire"
)

// narrowed returns what a handler without jq makes of a result.
func narrowed(result string, size int) gjson.Result {
	server := mcp.HandlerFunc(func(context.Context, *mcp.Request) mcp.Response { return mcp.Response{Result: []byte(result)} })
	req := &mcp.Request{Message: mcp.Message{Method: mcp.MethodCallTool}, Version: mcp.Version20251125}
	return gjson.ParseBytes((&Handler{Next: server, MaxSize: size, Downloads: new(Downloads)}).ServeMCP(context.Background(), req).Result)
}

func shortened(text string, size int) string {
	return narrowed(`{"content":[`+wire.TextBlock(text)+`]}`, size).Get("content.0.text").Str
}

func itemList(items int) string {
	return `{"items":[` + strings.Repeat(`{"id":12345678901234567890,"name":"Zoë","tags":["a"]},`, items-1) + `{"id":null,"rare":true}],"next":"cursor-2"}`
}

func TestListKeepsWholeItemsItsCursorAndItsShape(t *testing.T) {
	got := gjson.Parse(shortened(itemList(20), MinSize))
	items := got.Get("data.items").Array()
	if want := fmt.Sprintf("… %d more items", 20-len(items)+1); items[len(items)-1].Str != want || items[0].Get("id").Raw != "12345678901234567890" {
		t.Errorf("the items are %s, and should end in %q", items, want)
	}
	const shape = `{"items":["20 items like",{"id":"number or null","name":"string","tags":["items like","string"],"rare":"boolean"}],"next":"string"}`
	if !got.Get("truncated").Bool() || got.Get("data.next").Str != "cursor-2" || got.Get("shape").Raw != shape {
		t.Errorf("got %s", got.Raw)
	}
}

func TestOnlyWhatIsOverTheSizeChanges(t *testing.T) {
	exact := strings.Repeat("é", MinSize/2)
	if got := shortened(exact, MinSize); got != exact {
		t.Errorf("a text of the very size became %q", got)
	}
	if got := shortened(exact+"!", MinSize); !strings.Contains(got, "é\n[truncated: this is only the beginning of 1025 bytes.") || len(got) > MinSize {
		t.Errorf("a text just over it became %q", got)
	}
	if got := shortened("[1,"+strings.Repeat(" ", MinSize)+"2]", MinSize); got != "[1,2]" {
		t.Errorf("JSON that fits without its white space became %q", got)
	}
	for _, result := range []string{
		`{"content":[{"type":"image","mimeType":"image/png","data":"` + strings.Repeat("AAAA", MinSize/4) + `"}]}`,
		`{"resultType":"input_required","requestState":"` + exact + `"}`,
	} {
		if got := narrowed(result, MinSize).Raw; got != result {
			t.Errorf("%.50s became %.200s", result, got)
		}
	}
}

func TestEveryPartOfAResultIsHeldToTheSize(t *testing.T) {
	const image = `{"type":"image","mimeType":"image/png","data":"AAAA"}`
	file := `{"type":"resource","resource":{"uri":"file:///a","text":"` + strings.Repeat(`line\n`, 1000) + `"}}`
	got := narrowed(`{"content":[`+wire.TextBlock("saved")+`,`+image+`,`+file+`],"structuredContent":`+itemList(100)+`,"isError":true,"_meta":{"a":1}}`, 2000)
	text := got.Get("content.0.text").Str
	if gjson.Get(text, "data.0").Str != "saved" || !strings.HasSuffix(gjson.Get(text, "data.1").Str, "more bytes") || len(text) > 2000 {
		t.Errorf("the text is %s", text)
	}
	if structured := got.Get("structuredContent"); !structured.Get("truncated").Bool() || len(structured.Raw) > 2000 {
		t.Errorf("structuredContent is %s", structured.Raw)
	}
	if rest := got.Get("[content.#,content.1,isError,_meta]").Raw; rest != `[2,`+image+`,true,{"a":1}]` {
		t.Errorf("the rest is %s", rest)
	}
}

func checkShortened(t *testing.T, text string, size int) {
	t.Helper()
	got := shortened(text, size)
	if len(got) > size || json.Valid([]byte(text)) && !json.Valid([]byte(got)) {
		t.Fatalf("%.300s in %d bytes became %d: %s", text, size, len(got), got)
	}
	withoutSpace := func(text string) string { return strings.Join(strings.Fields(text), "") }
	if withoutSpace(got) != withoutSpace(text) && !strings.Contains(got, "truncated") {
		t.Fatalf("%.300s was cut silently: %s", text, got)
	}
}

func randomValue(random *rand.Rand, depth int) any {
	width := random.IntN(1 + 2<<random.IntN(5))
	switch kind := random.IntN(5); {
	case depth > 0 && kind < 2:
		items := make([]any, width)
		for i := range items {
			items[i] = randomValue(random, depth-1)
		}
		return items
	case depth > 0 && kind < 4:
		members := map[string]any{}
		for i := range width {
			members[strings.Repeat("k", 1<<random.IntN(9))+fmt.Sprint(i)] = randomValue(random, depth-1)
		}
		return members
	case kind%2 == 0:
		return json.Number("1" + strings.Repeat("0", width*width))
	}
	return strings.Repeat([]string{"a", "\x01", "😀", `"`}[random.IntN(4)], width*width)
}

func TestShortenedJSONIsValidMarkedAndWithinTheSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		text, _ := json.Marshal(randomValue(random, 3))
		checkShortened(t, string(text), MinSize+random.IntN(8000))
	}
}

// shapes returns replies of about size bytes that each strain another part.
func shapes(size int) map[string]string {
	return map[string]string{
		"list":    itemList(size / 55),
		"numbers": "[" + strings.Repeat("1,", size/2) + "1]",
		"members": "{" + strings.Repeat(`"key":1,`, size/8) + `"last":1}`,
		"deep":    strings.Repeat(`{"a":[`, 4000) + `"` + strings.Repeat("x", size) + `"` + strings.Repeat("]}", 4000),
		"text":    strings.Repeat("a line\n", size/7),
	}
}

func TestMemoryIsInProportionToAReply(t *testing.T) {
	const size = 2 << 20
	for name, text := range shapes(size) {
		result := `{"content":[` + wire.TextBlock(text) + `]}`
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := narrowed(result, 50_000).Get("content.0.text").Str
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20*size || len(got) > 50_000 || !strings.Contains(got, "truncated") {
			t.Errorf("%s: %d MB were allocated for %d bytes: %.100s", name, allocated>>20, len(got), got)
		}
	}
}

func FuzzShorten(f *testing.F) {
	for _, text := range shapes(2 * MinSize) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkShortened(t, strings.ToValidUTF8(text, "?"), MinSize) })
}

func BenchmarkShorten(b *testing.B) {
	for _, size := range []int{500 << 10, 5 << 20} {
		for name, text := range shapes(size) {
			result := `{"content":[` + wire.TextBlock(text) + `]}`
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					narrowed(result, 50_000)
				}
			})
		}
	}
}
