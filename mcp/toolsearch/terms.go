package toolsearch

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// words returns the words of a text, with abbreviations written out.
func words(text string) []string { return inFull(split(text)) }

// split cuts prose, camelCase and snake_case alike into words in lower case.
func split(text string) []string {
	var found []string
	for _, field := range strings.FieldsFunc(text, isSeparator) {
		runes, start := []rune(field), 0
		for i := 1; i <= len(runes); i++ {
			if i == len(runes) || beginsWord(runes, i) {
				found, start = append(found, strings.ToLower(string(runes[start:i]))), i
			}
		}
	}
	return found
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func beginsWord(runes []rune, i int) bool {
	before, here, rest := runes[i-1], runes[i], runes[i+1:]
	switch {
	case isUnspaced(before) || isUnspaced(here):
		return true
	case !unicode.IsUpper(here):
		return false
	case !unicode.IsUpper(before):
		return true
	}
	// The R of APIResource, but not the L of URLs.
	return len(rest) > 0 && unicode.IsLower(rest[0]) && (rest[0] != 's' || len(rest) > 1 && unicode.IsLower(rest[1]))
}

// isUnspaced reports whether a letter is of a script that does not set words apart.
func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stemmer remembers stems, because an API says the same few words many times.
type stemmer map[string]string

func (s stemmer) stem(word string) string {
	stem, known := s[word]
	if !known {
		stem = english.Stem(word, true)
		s[word] = stem
	}
	return stem
}

// terms returns the stems of the words that carry meaning.
func (s stemmer) terms(words []string) (terms []string) {
	for _, word := range words {
		if !isFiller(word) {
			terms = append(terms, s.stem(word))
		}
	}
	return terms
}

// compounds returns each two neighbours as one term, by which "cronjob" finds
// CronJob, and "user group" finds usergroups.
func (s stemmer) compounds(words []string) (terms []string) {
	for i := 1; i < len(words); i++ {
		if !isFiller(words[i-1]) && !isFiller(words[i]) {
			terms = append(terms, s.stem(words[i-1]+words[i]))
		}
	}
	return terms
}

func isFiller(word string) bool { return word == "" || english.IsStopWord(word) && word != "all" }

// pairs returns the words that stand near each other joined in either order, as
// "forward a port" must be to find portforward.
func (s stemmer) pairs(words []string) (terms []string) {
	const reach = 2
	words = slices.DeleteFunc(slices.Clone(words), isFiller)
	for i, word := range words {
		for _, next := range words[i+1 : min(i+1+reach, len(words))] {
			terms = append(terms, s.stem(word+next), s.stem(next+word))
		}
	}
	return terms
}
