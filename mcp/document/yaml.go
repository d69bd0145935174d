package document

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// yamlReader converts the parser's syntax tree. The library's own decoder is
// not used: it loses order, digits and positions, and merges wrongly.
type yamlReader struct {
	name    string
	anchors map[string]anchor
	total   extent // of everything read so far, aliases expanded
}

type extent struct{ values, bytes, depth int }

type anchor struct {
	node *Node
	size extent
}

// syntaxError is what the parser's errors offer besides Error, which quotes
// the lines around the fault.
type syntaxError interface {
	error
	GetToken() *token.Token
	GetMessage() string
}

func parseYAML(name string, text []byte) (root *Node, err error) {
	defer func() {
		if recover() != nil { // the parser indexes past the end of some malformed inputs
			root, err = nil, errorAt(Pos{File: name}, "not valid YAML")
		}
	}()
	r := yamlReader{name: name, anchors: map[string]anchor{}}
	tokens := mendTokens(lexer.Tokenize(string(text)))
	if err := r.checkShape(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		var syntax syntaxError
		if errors.As(err, &syntax) {
			return nil, errorAt(r.at(syntax.GetToken()), "not valid YAML: %s", syntax.GetMessage())
		}
		return nil, errorAt(Pos{File: name}, "not valid YAML")
	}
	root = &Node{Pos: Pos{name, 1}}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType || doc.Body.Type() == ast.NullType {
			continue
		}
		if root.IsSet() {
			return nil, errorAt(r.at(doc.Body.GetToken()), "a second YAML document; put each in a file of its own")
		}
		if root, err = r.value(doc.Body, 0); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (r *yamlReader) at(t *token.Token) Pos {
	if t == nil || t.Position == nil {
		return Pos{File: r.name}
	}
	return Pos{r.name, t.Position.Line}
}

// mendTokens works around two faults of the library: it silently discards the
// rest of a file at a repeated ---, and takes any key that ends in << for a merge.
func mendTokens(tokens token.Tokens) token.Tokens {
	kept := tokens[:0]
	for _, t := range tokens {
		if text := strings.TrimSpace(t.Origin); t.Type == token.MergeKeyType && text != "<<" {
			t.Type, t.Value = token.StringType, text
		}
		repeated := t.Type == token.DocumentHeaderType && len(kept) > 0 && kept[len(kept)-1].Type == t.Type
		if t.Type != token.CommentType && !repeated {
			kept = append(kept, t)
		}
	}
	return kept
}

// checkShape refuses, before the parser sees them, the shapes that cost it
// quadratic time or memory: deep nesting and very wide block mappings.
func (r *yamlReader) checkShape(tokens token.Tokens) error {
	type level struct{ column, keys int }
	var blocks []level
	flows := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flows++
		case token.SequenceEndType, token.MappingEndType:
			flows = max(flows-1, 0)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if flows > 0 || t.Type == token.MappingValueType && t.Prev == nil {
				continue
			}
			column, keys := t.Position.Column, 0
			if t.Type == token.MappingValueType {
				column, keys = t.Prev.Position.Column, 1
			}
			for len(blocks) > 0 && blocks[len(blocks)-1].column >= column {
				if last := blocks[len(blocks)-1]; last.column == column {
					keys += last.keys
				}
				blocks = blocks[:len(blocks)-1]
			}
			if keys > MaxYAMLKeys {
				return errorAt(r.at(t), "a YAML mapping with more than %d keys; split it or write the file as JSON", MaxYAMLKeys)
			}
			blocks = append(blocks, level{column, keys})
		}
		if len(blocks)+flows > MaxDepth {
			return tooDeep(r.at(t))
		}
	}
	return nil
}

// spend counts a value of the given size that stands inside depth containers.
func (r *yamlReader) spend(size extent, depth int, pos Pos) error {
	r.total.values += size.values
	r.total.bytes += size.bytes
	r.total.depth = max(r.total.depth, depth+size.depth)
	switch {
	case r.total.depth > MaxDepth:
		return tooDeep(pos)
	case r.total.values > MaxValues:
		return tooManyValues(pos)
	case r.total.bytes > MaxBytes:
		return errorAt(pos, "aliases expand the document to more than %d MiB", MaxBytes>>20)
	}
	return nil
}

func (r *yamlReader) value(source ast.Node, depth int) (*Node, error) {
	if source == nil {
		return &Node{Pos: Pos{File: r.name}}, nil
	}
	node := &Node{Pos: r.at(source.GetToken())}
	size := extent{values: 1}
	var err error
	switch source := source.(type) {
	case *ast.AnchorNode:
		return r.anchor(source, depth)
	case *ast.AliasNode:
		target, ok := r.anchors[source.Value.GetToken().Value]
		if !ok {
			return nil, errorAt(node.Pos, "an alias without a complete anchor above it; quote a value that starts with *")
		}
		alias := *target.node
		return &alias, r.spend(target.size, depth, node.Pos)
	case *ast.TagNode:
		return r.tagged(source, depth)
	case *ast.MappingKeyNode:
		return r.value(source.Value, depth)
	case *ast.MappingNode:
		node.Kind, size.depth = Object, 1
		node.Fields, err = r.fields(source.Values, depth+1)
	case *ast.MappingValueNode:
		node.Kind, size.depth = Object, 1
		node.Fields, err = r.fields([]*ast.MappingValueNode{source}, depth+1)
	case *ast.SequenceNode:
		node.Kind, size.depth = Array, 1
		node.Items = make([]*Node, len(source.Values))
		for i := 0; i < len(source.Values) && err == nil; i++ {
			node.Items[i], err = r.value(source.Values[i], depth+1)
		}
	case *ast.LiteralNode:
		node.Kind, node.Text = String, source.Value.Value
	case *ast.NullNode:
		node.Text = source.Token.Value
	default:
		node.Kind, node.Text = scalarKind(source.GetToken()), source.GetToken().Value
	}
	if err != nil {
		return nil, err
	}
	size.bytes = len(node.Text)
	return node, r.spend(size, depth, node.Pos)
}

// yamlNumber is the number syntax of YAML 1.2, less leading zeros: 0123 is a
// postcode or a key far more often than a number.
var yamlNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|0x[\da-fA-F]{1,64}|0o[0-7]{1,64})$`)
})

func scalarKind(t *token.Token) Kind {
	switch {
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType || t.Value == "":
		return String
	case t.Type == token.BoolType:
		return Bool
	case t.Value[0] <= '9' && yamlNumber().MatchString(t.Value):
		return Number
	}
	return String
}

func (r *yamlReader) anchor(source *ast.AnchorNode, depth int) (*Node, error) {
	name := source.Name.GetToken().Value
	delete(r.anchors, name) // an alias inside its own anchor is an error
	before := r.total
	r.total.depth = depth
	node, err := r.value(source.Value, depth)
	if err != nil {
		return nil, err
	}
	r.anchors[name] = anchor{node, extent{r.total.values - before.values, r.total.bytes - before.bytes, r.total.depth - depth}}
	r.total.depth = max(r.total.depth, before.depth)
	return node, nil
}

func (r *yamlReader) tagged(source *ast.TagNode, depth int) (*Node, error) {
	tag := source.Start.Value
	if !strings.HasPrefix(tag, "!!") && tag != "!" {
		return nil, errorAt(r.at(source.Start), "YAML tags are not supported; quote a value that starts with !")
	}
	node, err := r.value(source.Value, depth)
	if err == nil && tag == "!!str" && node.Kind < String {
		node.Kind = String
	}
	return node, err
}

// fields reads a mapping. Its own keys win over merged ones wherever they
// stand, and an earlier merge wins over a later one.
func (r *yamlReader) fields(entries []*ast.MappingValueNode, depth int) ([]Field, error) {
	fields := make([]Field, 0, len(entries))
	type slot struct {
		index  int
		merged bool
	}
	slots := map[string]slot{}
	for _, entry := range entries {
		if entry.Key.IsMergeKey() {
			merged, err := r.merged(entry.Value, depth)
			if err != nil {
				return nil, err
			}
			for _, field := range merged {
				if _, taken := slots[field.Key]; !taken {
					slots[field.Key] = slot{len(fields), true}
					fields = append(fields, field)
				}
			}
			continue
		}
		field, err := r.field(entry, depth)
		if err != nil {
			return nil, err
		}
		place, taken := slots[field.Key]
		switch {
		case !taken:
			place.index = len(fields)
			fields = append(fields, field)
		case place.merged:
			fields[place.index] = field
		default:
			return nil, duplicateKey(field.Value.Pos, field.Key)
		}
		slots[field.Key] = slot{index: place.index}
	}
	return fields, nil
}

func (r *yamlReader) field(entry *ast.MappingValueNode, depth int) (Field, error) {
	key, err := r.value(entry.Key, depth)
	if err != nil {
		return Field{}, err
	}
	if key.Kind > String {
		return Field{}, errorAt(key.Pos, "a key must be a plain value; quote text that starts with { or [")
	}
	r.total.values-- // a key is no value
	value, err := r.value(entry.Value, depth)
	if err != nil {
		return Field{}, err
	}
	value.Pos = key.Pos
	return Field{key.Text, value}, nil
}

func (r *yamlReader) merged(source ast.Node, depth int) ([]Field, error) {
	value, err := r.value(source, depth-1)
	if err != nil {
		return nil, err
	}
	objects := []*Node{value}
	if value.Kind == Array {
		objects = value.Items
	}
	var fields []Field
	for _, object := range objects {
		if object.Kind != Object {
			return nil, errorAt(r.at(source.GetToken()), "<< takes a mapping or a list of mappings")
		}
		fields = append(fields, object.Fields...)
	}
	return fields, nil
}
