package toolsearch

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The parts of a tool that are searched.
const (
	nameField = iota
	summaryField
	detailField
	argumentField
	fields
)

// The ranking is BM25F, with a bonus for a name that the request accounts for.
const (
	saturation     = 1.2
	lengthEffect   = 0.6
	synonymWeight  = 0.6
	compoundWeight = 0.6
	nameBonus      = 1.0
	questionBonus  = 1.3

	// maxIndexed is how many bytes of one description are searched.
	maxIndexed = 4096
)

var fieldWeights = [fields]float64{nameField: 3, summaryField: 2, detailField: 0.6, argumentField: 0.25}

// index ranks the tools of one listing, which it knows by their places in it.
type index struct {
	postings map[string][]posting
	reads    []bool
}

// posting is what one term says of one tool.
type posting struct {
	tool  int32
	score float32
	// nameShare is how much of the tool's name the term is, from 0 to 1.
	nameShare float32
}

// entry is one tool's terms while the index is built.
type entry struct {
	terms     [fields][]string
	compounds []string
}

func newIndex(tools [][]byte) *index {
	ix := &index{postings: map[string][]posting{}, reads: make([]bool, len(tools))}
	entries, stems := make([]entry, len(tools)), stemmer{}
	var meanLength [fields]float64
	for i, listing := range tools {
		tool := gjson.ParseBytes(listing)
		entries[i], ix.reads[i] = newEntry(tool, stems), tool.Get("annotations.readOnlyHint").Bool()
		for field, terms := range entries[i].terms {
			meanLength[field] += float64(len(terms)) / float64(len(tools))
		}
	}
	for i := range entries {
		ix.add(int32(i), &entries[i], meanLength)
	}
	for _, postings := range ix.postings {
		rarity := float32(ix.rarity(len(postings)))
		for i := range postings {
			postings[i].score *= rarity
		}
	}
	return ix
}

func newEntry(tool gjson.Result, stems stemmer) (e entry) {
	name := words(tool.Get("name").Str)
	summary, detail := firstSentence(clip(tool.Get("description").Str, maxIndexed))
	headline := words(cmp.Or(tool.Get("title").Str, tool.Get("annotations.title").Str) + " " + summary)
	e.terms[nameField] = stems.terms(name)
	e.terms[summaryField] = stems.terms(headline)
	e.terms[detailField] = stems.terms(words(detail))
	e.terms[argumentField] = stems.terms(argumentWords(tool.Get("inputSchema"), 2))
	e.compounds = append(stems.compounds(name), stems.compounds(headline)...)
	return e
}

// argumentWords returns the words in the names of a schema's properties, to a depth.
func argumentWords(schema gjson.Result, depth int) (found []string) {
	for name, property := range schema.Get("properties").ForEach {
		found = append(found, words(name.Str)...)
		if depth > 1 {
			found = append(found, argumentWords(property, depth-1)...)
		}
	}
	return found
}

func firstSentence(text string) (first, rest string) {
	first, _, _ = strings.Cut(strings.TrimSpace(text), "\n\n")
	first, _, _ = strings.Cut(first, ". ")
	return first, strings.TrimSpace(text)[len(first):]
}

func (ix *index) add(tool int32, e *entry, meanLength [fields]float64) {
	counts, shares := map[string]float64{}, map[string]float32{}
	for field, terms := range e.terms {
		for _, term := range terms {
			counts[term] += fieldWeights[field] / (1 - lengthEffect + lengthEffect*float64(len(terms))/meanLength[field])
		}
	}
	for _, term := range e.compounds {
		counts[term] += fieldWeights[summaryField]
	}
	for _, term := range e.terms[nameField] {
		shares[term] += 1 / float32(len(e.terms[nameField]))
	}
	for term, count := range counts {
		ix.postings[term] = append(ix.postings[term], posting{tool, float32(count / (count + saturation)), shares[term]})
	}
}

func (ix *index) rarity(having int) float64 {
	return math.Log(1 + (float64(len(ix.reads)-having)+0.5)/(float64(having)+0.5))
}

// match is how well a tool answers a request.
type match struct{ score, nameShare float32 }

// search returns the places of the tools that match a request, the best first.
func (ix *index) search(request string) []int {
	said, stems := words(request), stemmer{}
	total, best := make([]match, len(ix.reads)), make([]match, len(ix.reads))
	// A word counts once for a tool, by the best of its meanings.
	count := func(term string, weight float32, others []string) {
		clear(best)
		ix.raise(best, term, weight)
		for _, other := range others {
			ix.raise(best, other, weight*synonymWeight)
		}
		for i, m := range best {
			total[i] = match{total[i].score + m.score, total[i].nameShare + m.nameShare}
		}
	}
	for _, term := range distinct(stems.terms(said)) {
		count(term, 1, synonyms()[term])
	}
	for _, term := range distinct(stems.compounds(said)) {
		count(term, compoundWeight, synonyms()[term])
	}
	return ix.order(total, asks(said))
}

func (ix *index) raise(best []match, term string, weight float32) {
	for _, p := range ix.postings[term] {
		if score := weight * p.score; score > best[p.tool].score {
			best[p.tool] = match{score, weight * p.nameShare}
		}
	}
}

func (ix *index) order(matches []match, question bool) (places []int) {
	for i := range matches {
		m := &matches[i]
		m.score *= 1 + nameBonus*min(m.nameShare, 1)
		if question && ix.reads[i] {
			m.score *= questionBonus
		}
		if m.score > 0 {
			places = append(places, i)
		}
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Or(cmp.Compare(matches[b].score, matches[a].score), a-b) })
	return places
}

func distinct(terms []string) []string {
	slices.Sort(terms)
	return slices.Compact(terms)
}

// clip returns at most size bytes of text, and marks a cut.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
