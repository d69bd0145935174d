//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

func phrase(random *rand.Rand, words []string, length int) string {
	picked := make([]string, length)
	for i := range picked {
		picked[i] = words[random.IntN(len(words))]
	}
	return strings.Join(picked, " ")
}

// issueList returns about size bytes of what an issue tracker's API answers.
func issueList(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields(`the gateway returns an error when a request has "quotes" or naïve unicode and retry does not help after upgrade`)
	sentence := func(length int) string {
		text, _ := json.Marshal(phrase(random, words, length)) // a string always encodes
		return string(text)
	}
	list := []byte(`{"items":[`)
	count := 0
	for ; len(list) < size; count++ {
		user := random.IntN(40)
		list = fmt.Appendf(list, `{"id":%d,"url":"https://tracker.example/issues/%d","title":%s,"state":%q,"locked":false,`+
			`"user":{"login":"user%d","id":%d,"avatar_url":"https://tracker.example/avatars/%d"},"labels":[{"name":%q},{"name":"triage"}],`+
			`"comments":%d,"score":%.3f,"created_at":"2026-%02d-%02dT10:00:00Z","closed_at":null,"body":%s},`,
			3_000_000_000+count, count, sentence(6), []string{"open", "closed"}[random.IntN(2)],
			user, user, user, []string{"bug", "docs", "feature"}[random.IntN(3)],
			random.IntN(50), random.Float64(), 1+random.IntN(12), 1+random.IntN(28), sentence(30))
	}
	return fmt.Appendf(list[:len(list)-1], `],"total":%d}`, count)
}

// quakeMap returns about size bytes of GeoJSON: indented, with long fractions.
func quakeMap(size int) []byte {
	random := rand.New(rand.NewPCG(3, 4))
	var features []string
	for length := 0; length < size; length += len(features[len(features)-1]) * 5 / 3 { // indenting adds two thirds
		features = append(features, fmt.Sprintf(`{"type":"Feature","id":"q%d","properties":{"magnitude":%.1f,"place":"%d km north of Station %d",`+
			`"time":%d,"network":%q,"felt":null,"rms":%v},"geometry":{"type":"Point","coordinates":[%v,%v,%v]}}`,
			len(features), random.Float64()*6, random.IntN(90), random.IntN(300), 1_790_000_000_000+random.Int64N(1e9),
			[]string{"ak", "ci", "hv", "nc", "us"}[random.IntN(5)], random.Float64(), random.Float64()*360-180, random.Float64()*180-90, random.Float64()*70))
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(`{"type":"FeatureCollection","features":[`+strings.Join(features, ",")+`]}`), "", "  ") // it is valid
	return indented.Bytes()
}

// catalog returns about size bytes of products, with the spaces and escapes that
// Python's json.dumps writes.
func catalog(size int) []byte {
	random := rand.New(rand.NewPCG(5, 6))
	words := strings.Fields(`\u6728\u88fd \u6905\u5b50 caf\u00e9 gr\u00f6\u00dfe oak table lamp with a soft finish for small rooms`)
	list := []byte("[")
	for count := 0; len(list) < size; count++ {
		list = fmt.Appendf(list, `{"sku": "SKU-%05d", "name": "%s", "price": %d.%02d, "discount": %s, "description": "%s", `+
			`"variants": [{"size": "S", "stock": %d}, {"size": "L", "stock": %d}], "supplier": {"code": %d, "note": null}}, `,
			count, phrase(random, words, 3), random.IntN(400), random.IntN(100), []string{"null", "0.15"}[random.IntN(2)], phrase(random, words, 25),
			random.IntN(9), random.IntN(9), random.IntN(30))
	}
	return append(list[:len(list)-2], ']')
}
