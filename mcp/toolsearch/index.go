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
	argumentTextField
	fields
)

// The ranking is BM25F, raised for a name that the request accounts for and for the action that it asks.
const (
	saturation, lengthEffect = 1.6, 0.75
	nameBonus                = 1.2
	// These weigh a term against a plain word of the request.
	synonymWeight, verbWeight, compoundWeight = 0.7, 0.7, 1

	// argumentDepth reaches the members of a body.
	argumentDepth = 2

	// maxIndexed is how many bytes of one description are searched.
	maxIndexed = 4096
)

var fieldWeights = [fields]float64{nameField: 3, summaryField: 2, detailField: 0.6, argumentField: 0.6, argumentTextField: 0.2}

// index ranks the tools of one listing, which it knows by their places in it.
type index struct {
	postings map[string][]posting
	actions  []action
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
	action    action
}

func newIndex(tools [][]byte) *index {
	ix := &index{postings: map[string][]posting{}, actions: make([]action, len(tools))}
	entries, stems := make([]entry, len(tools)), stemmer{}
	var meanLength [fields]float64
	for i, listing := range tools {
		entries[i] = newEntry(gjson.ParseBytes(listing), stems)
		ix.actions[i] = entries[i].action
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
	e.addArguments(tool.Get("inputSchema"), stems, argumentDepth)
	e.action = toolAction(name, words(summary), tool.Get("annotations.readOnlyHint").Bool())
	e.compounds = append(stems.compounds(name), stems.compounds(headline)...)
	return e
}

func (e *entry) addArguments(schema gjson.Result, stems stemmer, depth int) {
	for name, property := range schema.Get("properties").ForEach {
		summary, _ := firstSentence(clip(property.Get("description").Str, maxSummary))
		e.terms[argumentField] = append(e.terms[argumentField], stems.terms(words(name.Str))...)
		e.terms[argumentTextField] = append(e.terms[argumentTextField], stems.terms(words(summary))...)
		if depth > 1 {
			e.addArguments(property, stems, depth-1)
		}
	}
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
	return math.Log(1 + (float64(len(ix.actions)-having)+0.5)/(float64(having)+0.5))
}

// match is how well a tool answers a request.
type match struct{ score, nameShare float32 }

// search returns the places of the tools that match a query, the best first.
func (ix *index) search(query string) (places []int) {
	r, stems := readRequest(query), stemmer{}
	total := make([]match, len(ix.actions))
	ix.count(total, stems.terms(r.words), 1)
	ix.count(total, stems.terms([]string{r.verb}), verbWeight)
	ix.count(total, stems.pairs(r.words), compoundWeight)
	for i := range total {
		if m := &total[i]; m.score > 0 {
			m.score *= (1 + nameBonus*min(m.nameShare, 1)) * r.fit(ix.actions[i])
			places = append(places, i)
		}
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Or(cmp.Compare(total[b].score, total[a].score), a-b) })
	return places
}

// count adds each term to the tools that have it: once, by the best of its meanings.
func (ix *index) count(total []match, terms []string, weight float32) {
	best := make([]match, len(total))
	raise := func(term string, closeness float32) {
		for _, p := range ix.postings[term] {
			if score := closeness * p.score; score > best[p.tool].score {
				best[p.tool] = match{score, p.nameShare}
			}
		}
	}
	slices.Sort(terms)
	for _, term := range slices.Compact(terms) {
		clear(best)
		raise(term, 1)
		for _, other := range synonyms()[term] {
			raise(other, synonymWeight)
		}
		for i, m := range best {
			total[i] = match{total[i].score + weight*m.score, total[i].nameShare + weight*m.nameShare}
		}
	}
}

// clip returns at most size bytes of text, and marks a cut.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
