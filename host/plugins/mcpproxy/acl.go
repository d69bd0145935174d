package mcpproxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/host/plugin"
	"github.com/sluice/sluice/mcp"
)

// policy says who may see and call one tool at one listener. Nil allows all.
type policy struct {
	lists   []ACL // every one must allow
	subject SubjectConfig
	// claimPath leads to the subjects in the access token, if they come from there.
	claimPath string
	audits    bool
}

func (in *instance) hasACL() bool {
	return len(in.DefaultACL) > 0 || slices.ContainsFunc(in.Tools, func(tool ToolConfig) bool { return tool.ACL != nil })
}

// warnOfIdleACL is for lists that can match nobody: a deny list would then refuse no one.
func (in *instance) warnOfIdleACL(listening *plugin.Route, sources []*instance) {
	authenticates := func(route *plugin.Route) bool {
		return route != nil && route.Find(func(i *plugin.Instance) bool { return i.Kind.Role == plugin.Authenticates }) != nil
	}
	idle := slices.ContainsFunc(sources, func(source *instance) bool { return (in.hasACL() || source.hasACL()) && !authenticates(source.home()) })
	if idle && !authenticates(listening) && !listening.Unavailable {
		in.setup.Warn(in.Pos, "its tools have ACLs, but nothing on the route finds out who calls; add key-auth or ai-mcp-oauth2")
	}
}

// policyFor returns the listener's policy for a source's tool, whose own ACL may be nil.
func (in *instance) policyFor(source *instance, own *ACL) *policy {
	p := &policy{subject: in.SubjectConfig, audits: in.Logging.Audits || source.Logging.Audits}
	if own != nil {
		p.lists = []ACL{*own}
	} else {
		for _, list := range slices.Concat(in.DefaultACL, source.DefaultACL) {
			p.lists = append(p.lists, list.ACL)
		}
	}
	if len(p.lists) == 0 {
		return nil
	}

	// The switches belong on the listener. Where it leaves one alone, the
	// source's counts, or a deny list written for it would match nobody.
	p.subject.IncludesGroups = p.subject.IncludesGroups || source.IncludesGroups
	if p.subject.Identifier == "username" {
		p.subject.Identifier = source.Identifier
	}
	if in.AttributeType != "consumer" || source.AttributeType != "consumer" {
		var err error
		if p.claimPath, err = claimPath(cmp.Or(in.ClaimField, source.ClaimField)); err != nil {
			in.setup.Invalid(in.Pos, "access_token_claim_field must be a claim's name, or a path such as .user.groups: %v", err)
		}
	}
	return p
}

// claimPath turns a claim's name or jq path into a gjson path.
func claimPath(field string) (string, error) {
	if field == "" {
		return "", fmt.Errorf("it is not set")
	}
	if !strings.HasPrefix(field, ".") {
		return gjson.Escape(field), nil
	}
	query, err := gojq.Parse("path(" + strings.TrimSuffix(field, "[]") + ")")
	if err != nil {
		return "", err
	}
	paths := query.Run(nil)
	result, _ := paths.Next()
	keys, _ := result.([]any)
	if _, more := paths.Next(); more || len(keys) == 0 {
		return "", fmt.Errorf("it does not lead to one claim")
	}
	steps := make([]string, len(keys))
	for i, key := range keys {
		steps[i] = gjson.Escape(fmt.Sprint(key))
	}
	return strings.Join(steps, "."), nil
}

func (p *policy) allows(call *plugin.Call) bool {
	if p == nil {
		return true
	}
	var room [8]string
	subjects := p.appendSubjects(room[:0], call)
	isSubject := func(name string) bool { return slices.Contains(subjects, name) }
	for _, list := range p.lists {
		if slices.ContainsFunc(list.Deny, isSubject) || len(list.Allow) > 0 && !slices.ContainsFunc(list.Allow, isSubject) {
			return false
		}
	}
	return true
}

func (p *policy) appendSubjects(dst []string, call *plugin.Call) []string {
	if p.claimPath != "" {
		for _, value := range gjson.GetBytes(call.Claims, p.claimPath).Array() {
			if p.claimPath == "scope" || p.claimPath == "scp" { // OAuth's lists with spaces between
				dst = append(dst, strings.Fields(value.Str)...)
			} else {
				dst = append(dst, value.String())
			}
		}
		return dst
	}
	switch consumer := call.Consumer; {
	case consumer == nil:
	case p.subject.Identifier == "consumer_id":
		dst = append(dst, consumer.ID)
	case p.subject.Identifier == "custom_id":
		dst = append(dst, consumer.CustomID)
	default:
		dst = append(dst, consumer.Username)
	}
	if p.subject.IncludesGroups {
		for _, group := range call.ConsumerGroups() {
			dst = append(dst, group.Name)
		}
	}
	return dst
}

// checkCall returns the error for a call that the policy denies, or nil.
func (p *policy) checkCall(call *plugin.Call, tool string) *mcp.Error {
	allowed := p.allows(call)
	if p != nil && p.audits {
		audit := plugin.Audit{Tool: tool, Allowed: allowed, Identifier: p.subject.Identifier}
		if p.claimPath != "" {
			audit.Identifier = "oauth_access_token"
		}
		call.MCP.Audits = append(call.MCP.Audits, audit)
	}
	if allowed {
		return nil
	}
	return mcp.Refused(fasthttp.StatusForbidden, fmt.Sprintf("you may not call the tool %.200q", tool))
}
