// Package common holds what several built-in filters need. It imports the guest
// SDK and jsontext.
package common

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice/sluice/guest-sdk/filter"
)

// Decode reads a filter's configuration over the defaults in into, and refuses
// fields that it does not have.
func Decode(config []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && err != io.EOF {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// MediaType returns the Content-Type in lower case, without parameters.
func MediaType(header filter.Header) string {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// TrimBOM removes a UTF-8 byte order mark.
func TrimBOM(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")) }

// Converter returns the hooks of a filter that turns successful responses of
// some media types into JSON. A type such as +xml matches by its ending.
func Converter(mediaTypes []string, convert func(body []byte, mediaType string) ([]byte, error)) filter.Hooks {
	return filter.Hooks{OnResponse: func(response *filter.Response) error {
		mediaType := MediaType(response.Header())
		matches := func(want string) bool { return strings.HasSuffix(mediaType, strings.ToLower(want)) }
		if response.Status()/100 != 2 || !slices.ContainsFunc(mediaTypes, matches) || len(response.Body()) == 0 {
			return nil
		}
		converted, err := convert(TrimBOM(response.Body()), mediaType)
		if err != nil {
			return err
		}
		response.SetBody(converted)
		response.Header().Set("Content-Type", "application/json")
		return nil
	}}
}

// NewDecoder reads JSON as upstreams write it, with repeated keys and bad UTF-8.
func NewDecoder(body []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// AppendString appends text as a JSON string, with U+FFFD for bad UTF-8.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}

// Separate appends a comma to JSON, unless an array or object has just begun.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

// AppendKey appends the start of an object's next member.
func AppendKey(dst []byte, key string) []byte {
	return append(AppendString(Separate(dst), key), ':')
}
