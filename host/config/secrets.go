package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/mcp/document"
)

// secrets are the values that came from outside the files.
type secrets struct {
	variables   map[string]string // from a variable's value to its name
	labels      map[string]string // from each form of a value to what stands for it in messages
	credentials map[string]bool   // the values from a vault, or of a variable that is named like a credential
	replacer    *strings.Replacer // of the labels, once the files are read
}

// shortValue is the length below which a value, such as "1" or "get", also
// occurs by chance inside other text.
const shortValue = 6

// add records a value in the forms that a message may hold: whole, quoted and,
// since templates are not escaped, line by line.
func (s *secrets) add(value, label string) {
	for _, form := range append(strings.Split(value, "\n"), value) {
		if form = strings.TrimSpace(form); form != "" {
			quoted := strconv.Quote(form)
			s.labels[form], s.labels[quoted[1:len(quoted)-1]] = label, label
		}
	}
}

func (s *secrets) seal() {
	longestFirst := slices.SortedFunc(maps.Keys(s.labels), func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	var pairs []string
	for _, value := range longestFirst {
		if len(value) < shortValue {
			pairs = append(pairs, `"`+value+`"`, `"`+s.labels[value]+`"`)
		} else {
			pairs = append(pairs, value, s.labels[value])
		}
	}
	s.replacer = strings.NewReplacer(pairs...)
}

func (s *secrets) replace(text string) string {
	if s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// Redact returns the problems with each value from the environment or a vault
// replaced by the name of its variable.
func (c *Config) Redact(problems Problems) Problems {
	redacted := slices.Clone(problems)
	for i := range redacted {
		redacted[i].Message = c.RedactText(redacted[i].Message)
	}
	return redacted
}

// RedactText is Redact for any text.
func (c *Config) RedactText(text string) string { return c.secrets.replace(text) }

func (p *parser) variable(name string) (string, error) {
	value, ok := p.options.Env(name)
	if !ok {
		return "", fmt.Errorf("the environment variable %s is not set%s", name, cmp.Or(p.options.UnsetHint, "; export it"))
	}
	p.config.secrets.variables[value] = name
	p.config.secrets.add(value, "$"+name)
	if endsInCredentialName(name) {
		p.config.secrets.credentials[value] = true
	}
	return value, nil
}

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

// resolveVault replaces a string of the form {vault://prefix/name[/field]}.
func (p *parser) resolveVault(node *document.Node) {
	reference, ok := strings.CutPrefix(node.Text, "{vault://")
	if !ok || node.Secret || p.off || !strings.HasSuffix(reference, "}") {
		return
	}
	prefix, rest, _ := strings.Cut(strings.TrimSuffix(reference, "}"), "/")
	name, key, _ := strings.Cut(rest, "/")
	store := p.vaults[prefix]
	switch {
	case node.Text == Hidden:
		p.unresolved.Add(Invalid, node.Pos, "a dump has left this value out; put it back")
	case store == nil && slices.Contains([]string{"aws", "azure", "conjur", "gcp", "hcv", "konnect"}, prefix),
		store != nil && (store.Name != "env" || store.Unsupported):
		p.unsupported(node.Pos, "the vault %q is not supported; put the secret in the environment and write {vault://env/name}", prefix)
	case store == nil:
		p.invalid(node.Pos, "no vault has the prefix %q; add it under vaults, or write {vault://env/name}", prefix)
	case name == "" || strings.ContainsAny(rest, "?#"):
		p.invalid(node.Pos, "a vault reference must read {vault://%s/name} or {vault://%[1]s/name/field}", prefix)
	default:
		value, err := p.vaultValue(strings.ToUpper(strings.ReplaceAll(store.Config.Get("prefix").String()+name, "-", "_")), key)
		if err != nil {
			p.unresolved.AddError(node.Pos, err)
			return
		}
		node.Text, node.Secret, p.config.secrets.credentials[value] = value, true, true
	}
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
