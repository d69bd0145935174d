package rest

import (
	"cmp"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/mcp/schema"
)

func (b *body) encodeMultipart(object gjson.Result, s *schema.Schema, req *fasthttp.Request) error {
	req.ResetBody()
	parts := multipart.NewWriter(req.BodyWriter())
	req.Header.SetContentType(essence(b.contentType) + "; boundary=" + parts.Boundary())
	for key, value := range object.All() {
		member, values := s.Member(key.Str), []gjson.Result{value}
		if style, ok := b.styles[key.Str]; ok && !style.explode && value.IsArray() && !member.Items().IsFile() {
			joined := style.appendJoined(nil, value, style.delimiter, ",", verbatim)
			values[0] = gjson.Result{Type: gjson.String, Str: string(joined)}
		} else if value.IsArray() && !isJSON(essence(b.partTypes[key.Str])) {
			member, values = member.Items(), value.Array()
		}
		for _, value := range values {
			if err := b.writePart(parts, key.Str, value, member.IsFile()); err != nil {
				return fmt.Errorf("%.100s: %w", key.Str, err)
			}
			if len(req.Body()) > MaxPairs+len(object.Raw) {
				return errTooManyPairs
			}
		}
	}
	return parts.Close()
}

func givesFiles(object gjson.Result, s *schema.Schema) bool {
	for key, value := range object.All() {
		if value.Type != gjson.Null && s.Member(key.Str).HoldsFiles() {
			return true
		}
	}
	return false
}

// partNames escapes a name as browsers do.
var partNames = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A", `\`, `\\`)

func (b *body) writePart(parts *multipart.Writer, name string, value gjson.Result, isFile bool) error {
	if value.Type == gjson.Null {
		return nil
	}
	disposition := `form-data; name="` + partNames.Replace(name) + `"`
	data, partType := []byte(textOf(value)), b.partTypes[name]
	if isFile {
		upload, err := decodeFile(value)
		if err != nil {
			return err
		}
		data, partType = upload.data, cmp.Or(upload.mediaType, partType, http.DetectContentType(upload.data))
		disposition += `; filename="` + partNames.Replace(cmp.Or(upload.name, name+extension(partType))) + `"`
	} else if value.Type == gjson.JSON {
		partType = cmp.Or(partType, mediaJSON)
	}
	header := textproto.MIMEHeader{fasthttp.HeaderContentDisposition: {disposition}}
	if partType != "" {
		header.Set(fasthttp.HeaderContentType, partType)
	}
	part, err := parts.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}

// extension names a file for the APIs that judge an upload by its name.
func extension(contentType string) string {
	switch _, subtype, _ := strings.Cut(essence(contentType), "/"); {
	case subtype == "plain":
		return ".txt"
	case subtype == "" || strings.ContainsAny(subtype, "-.+"):
		return ""
	default:
		return "." + subtype
	}
}
