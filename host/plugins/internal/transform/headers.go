package transform

import (
	"slices"
	"strings"
)

// fasthttpHeader is a request's or a response's.
type fasthttpHeader interface {
	PeekAll(name string) [][]byte
	Del(name string)
	Add(name, value string)
}

type headers struct{ header fasthttpHeader }

// has ignores empty values, which fasthttp reports for some absent headers.
func (h headers) has(name string) bool {
	return slices.ContainsFunc(h.header.PeekAll(name), func(v []byte) bool { return len(v) > 0 })
}

func (h headers) remove(name string) { h.header.Del(name) }

func (h headers) rename(name, newName string) {
	if strings.EqualFold(name, newName) {
		return
	}
	var values []string
	for _, v := range h.header.PeekAll(name) {
		values = append(values, string(v))
	}
	h.header.Del(name)
	h.header.Del(newName)
	for _, v := range values {
		h.header.Add(newName, v)
	}
}

func (h headers) set(name string, v value) {
	h.header.Del(name)
	h.header.Add(name, v.text)
}

func (h headers) append(name string, v value) {
	if !slices.ContainsFunc(h.header.PeekAll(name), func(old []byte) bool { return string(old) == v.text }) {
		h.header.Add(name, v.text)
	}
}
