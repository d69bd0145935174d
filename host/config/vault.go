package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/mcp/document"
)

type vault struct {
	Entity
	Name        string         `json:"name" check:"required" doc:"The kind of store. Only env is supported."`
	Prefix      string         `json:"prefix" check:"required" doc:"References read {vault://PREFIX/name}."`
	Description string         `json:"description"`
	Config      *document.Node `json:"config" doc:"Its prefix is put before the name of each variable."`
}

func (p *parser) addVault(v *vault) {
	if _, taken := p.vaults[v.Prefix]; taken {
		p.invalid(v.Pos, "another vault has the prefix %q; rename one", v.Prefix)
	}
	if v.Name == "env" {
		for _, member := range cmp.Or(v.Config, document.NewObject()).Fields {
			if member.Key != "prefix" && !isEmpty(member.Value) {
				v.Unsupported = true
				p.unsupported(member.Value.Pos, "the env vault supports only config.prefix; remove %q", member.Key)
			}
		}
	}
	p.vaults[v.Prefix] = v
}

const referenceStart = "{vault://"

// referencePattern also matches a reference that is never closed, so that it is reported.
var referencePattern = regexp.MustCompile(`\{vault://[^{}]*\}?`)

// place says what becomes of a reference inside a longer text. One that is the
// whole of a value is filled in everywhere.
type place uint8

const (
	anyField  place = iota // it is filled in
	sentValue              // the same, among names that the user chose
	toolField              // a field of a tool, whose name decides
	shownText              // it is ordinary text: clients are shown this, and it may come from a stranger's document
	exposed                // it fails the load: the value would reach filters, logs or clients unmasked
)

// within returns the place of an object's member.
func (at place) within(key string) place {
	switch {
	case at != anyField && at != toolField:
		return at
	case slices.Contains(carriers, key):
		return sentValue
	case at == toolField && slices.Contains([]string{"description", "annotations", "parameters", "request_body", "responses"}, key):
		return shownText
	case at == toolField, key == "filters", key == "instructions", strings.HasSuffix(key, "_program"):
		return exposed
	case key == "tools":
		return toolField
	}
	return anyField
}

// resolveVault fills in each {vault://prefix/name[/field]} of a string.
func (p *parser) resolveVault(node *document.Node, at place) {
	if node.Secret || p.off || !strings.Contains(node.Text, referenceStart) {
		return
	}
	if referencePattern.FindString(node.Text) != node.Text {
		if at == shownText {
			return
		}
		if at == exposed {
			p.unresolved.Add(Invalid, node.Pos, "a vault reference inside this text could not be kept secret; send it in a tool's query or headers, or with request-transformer")
			return
		}
	}
	// The transformers read no $(...) in a text that is marked as secret, so one
	// that has them stays unmarked. The values in it are still masked.
	isTemplate, complete := strings.Contains(node.Text, "$("), true
	text := referencePattern.ReplaceAllStringFunc(node.Text, func(reference string) string {
		value, ok := p.lookUp(reference, node.Pos)
		if isTemplate && strings.Contains(value, "$(") {
			p.invalid(node.Pos, "a secret that holds $( cannot stand beside a $(...) template; give it a text of its own")
		}
		complete = complete && ok
		return value
	})
	if complete {
		node.Text, node.Secret = text, !isTemplate
	}
}

// lookUp returns the value of one reference, or reports why there is none.
func (p *parser) lookUp(reference string, pos document.Pos) (value string, ok bool) {
	address, closed := strings.CutSuffix(strings.TrimPrefix(reference, referenceStart), "}")
	prefix, rest, _ := strings.Cut(address, "/")
	name, key, _ := strings.Cut(rest, "/")
	store := p.vaults[prefix]
	switch {
	case reference == Hidden:
		p.unresolved.Add(Invalid, pos, "a dump has left this value out; put it back")
	case store == nil && slices.Contains([]string{"aws", "azure", "conjur", "gcp", "hcv", "konnect"}, prefix),
		store != nil && (store.Name != "env" || store.Unsupported):
		p.unsupported(pos, "the vault %q is not supported; put the secret in the environment and write {vault://env/name}", prefix)
	case store == nil:
		p.invalid(pos, "no vault has the prefix %q; add it under vaults, or write {vault://env/name}", prefix)
	case !closed || name == "" || strings.ContainsAny(rest, "?#"):
		p.invalid(pos, "a vault reference must read {vault://%s/name} or {vault://%[1]s/name/field}", prefix)
	default:
		value, err := p.vaultValue(strings.ToUpper(strings.ReplaceAll(store.Config.Get("prefix").String()+name, "-", "_")), key)
		if err == nil {
			p.config.secrets.credentials[value] = true
			return value, true
		}
		p.unresolved.AddError(pos, err)
	}
	return "", false
}

func (p *parser) vaultValue(variable, key string) (string, error) {
	value, err := p.variable(variable)
	if err != nil || key == "" {
		return value, err
	}
	object, _ := document.Parse(variable+".json", []byte(value)) // a nil object has no field
	member := object.Get(key)
	if !member.IsSet() || member.Kind > document.String {
		return "", fmt.Errorf("the environment variable %s must hold a JSON object with the field %q", variable, key)
	}
	p.config.secrets.variables[member.Text] = variable + "/" + key
	p.config.secrets.add(member.Text, "$"+variable)
	return member.Text, nil
}
