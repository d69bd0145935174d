// Package csvtojson is the built-in filter that turns CSV responses into JSON.
// It imports the guest SDK and jsontext.
package csvtojson

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/filters/internal/common"
	"github.com/sluice/sluice/guest-sdk/filter"
)

const tabSeparated = "text/tab-separated-values"

type converter struct {
	MediaTypes []string `json:"media_types"`
	Delimiter  string   `json:"delimiter"`
	Columns    []string `json:"columns"`
	Numbers    []string `json:"numbers"`
}

// Configure sets the filter up.
func Configure(config []byte) (filter.Hooks, error) {
	c := &converter{MediaTypes: []string{"text/csv", "application/csv", tabSeparated}}
	err := common.Decode(config, c)
	if utf8.RuneCountInString(c.Delimiter) > 1 || strings.ContainsAny(c.Delimiter, "\"\r\n\x00") {
		err = errors.New("delimiter must be one character, and no quote or line break")
	}
	return common.Converter(c.MediaTypes, c.convert), err
}

func (c *converter) convert(body []byte, mediaType string) ([]byte, error) {
	read := c.reader(body, mediaType)
	names := header{count: map[string]int{}}
	for _, name := range c.Columns {
		names.add(name)
	}
	out := append(make([]byte, 0, 2*len(body)), '[')
	for {
		record, err := read()
		switch {
		case errors.Is(err, io.EOF):
			return append(out, ']'), nil
		case err != nil:
			return nil, err
		case len(names.names) == 0:
			for _, name := range record {
				names.add(strings.TrimSpace(name))
			}
		default:
			out = c.appendRow(common.Separate(out), &names, record)
		}
	}
}

// reader returns the function that gives each record, and then io.EOF.
func (c *converter) reader(body []byte, mediaType string) func() ([]string, error) {
	if bytes.IndexByte(body, '\n') < 0 {
		body = bytes.ReplaceAll(body, []byte("\r"), []byte("\n")) // as Excel for Mac has saved it
	}
	if c.Delimiter == "" && mediaType == tabSeparated {
		// This type has no quoting: a quote is part of its cell.
		lines := strings.FieldsFunc(string(body), func(r rune) bool { return r == '\n' || r == '\r' })
		return func() (record []string, err error) {
			if len(lines) == 0 {
				return nil, io.EOF
			}
			record, lines = strings.Split(lines[0], "\t"), lines[1:]
			return record, nil
		}
	}
	reader := csv.NewReader(bytes.NewReader(body))
	reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = -1, true, true
	reader.Comma, _ = utf8.DecodeRuneInString(cmp.Or(c.Delimiter, ","))
	return reader.Read
}

func (c *converter) appendRow(dst []byte, names *header, record []string) []byte {
	dst = append(dst, '{')
	for i, cell := range record {
		if i == len(names.names) {
			names.add("")
		}
		dst = common.AppendKey(dst, names.names[i])
		if number := cmp.Or(strings.TrimSpace(cell), "null"); slices.Contains(c.Numbers, names.names[i]) && isNumberOrNull(number) {
			dst = append(dst, number...)
		} else {
			dst = common.AppendString(dst, cell)
		}
	}
	return append(dst, '}')
}

func isNumberOrNull(text string) bool {
	return strings.ContainsRune("n-0123456789", rune(text[0])) && json.Valid([]byte(text))
}

// header gives every column a name of its own, so that no cell hides another.
type header struct {
	names []string
	count map[string]int
}

func (h *header) add(name string) {
	base := cmp.Or(strings.ToValidUTF8(name, "\uFFFD"), "column_"+strconv.Itoa(len(h.names)+1))
	for name = base; h.count[name] > 0; {
		h.count[base]++
		name = base + "_" + strconv.Itoa(h.count[base])
	}
	h.count[name]++
	h.names = append(h.names, name)
}
