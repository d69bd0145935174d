package redact

import (
	"regexp"
	"slices"
	"strings"
)

// pattern finds text to hide.
type pattern struct {
	*regexp.Regexp
	// worthTrying is a quick test that spares most texts the regular
	// expression, which is slow inside Wasm. Nil is yes.
	worthTrying func(text string) bool
	// length returns how much at the start of a match to hide. Nil is all.
	length func(match string) int
	// numeric says that a match is no part of a longer number, such as a
	// fraction or a UUID.
	numeric bool
}

func (p pattern) replace(text, replacement string) string {
	if p.worthTrying != nil && !p.worthTrying(text) {
		return text
	}
	var out strings.Builder
	done := 0
	for _, match := range p.FindAllStringIndex(text, -1) {
		start, end := match[0], match[1]
		if p.length != nil {
			end = start + p.length(text[start:end])
		}
		if start == end || p.numeric && (goesOn(text, start-1, -1) || goesOn(text, end, 1)) {
			continue
		}
		out.WriteString(text[done:start])
		out.WriteString(replacement)
		done = end
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// goesOn reports whether text has a point at i with a digit beyond it, or a
// dash with a group of them.
func goesOn(text string, i, direction int) bool {
	digit := func(steps int) bool {
		at := i + steps*direction
		return at >= 0 && at < len(text) && text[at]-'0' <= 9
	}
	return digit(1) && (text[i] == '.' || text[i] == '-' && digit(2) && digit(3) && digit(4))
}

func presets() map[string]func() pattern {
	return map[string]func() pattern{"card": card, "email": email, "phone": phone, "token": token}
}

func email() pattern {
	return pattern{
		Regexp:      regexp.MustCompile(`[\pL\pN._%+'-]+@[\pL\pN-]+(?:\.[\pL\pN-]+)*\.\pL{2,}`),
		worthTrying: func(text string) bool { return strings.Contains(text, "@") },
	}
}

// phone takes a number only if it is written as one, so that ids, dates and
// amounts stay.
func phone() pattern {
	const (
		international = `\B\+[1-9]\d{0,2}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12}\b`
		american      = `(?:\b1[ .-])?(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b`
		withTrunk     = `\b0\d{1,4}[ -]\d{3,4}[ -]?\d{3,4}\b`
	)
	return pattern{
		Regexp:      regexp.MustCompile(international + "|" + american + "|" + withTrunk),
		worthTrying: func(text string) bool { return hasDigits(text, 8) && strings.ContainsAny(text, "+ .-") },
		numeric:     true,
		length: func(match string) int {
			if strings.Count(match, ".") == 1 && !strings.ContainsAny(match, " -") {
				return 0 // a coordinate with its sign
			}
			return len(match)
		},
	}
}

func card() pattern {
	const (
		issuer  = `\b(?:2[2-7]|[3-6]\d)\d\d`
		grouped = `(?:[ -]\d{4}){3}(?:[ -]\d{3})?|[ -]\d{6}[ -]\d{4,5}`
	)
	return pattern{
		Regexp:      regexp.MustCompile(issuer + `(?:\d{9,15}|` + grouped + `)\b`),
		worthTrying: func(text string) bool { return hasDigits(text, 13) },
		numeric:     true,
		length: func(match string) int {
			const sixteen = len("0000 0000 0000 0000")
			if passesLuhn(match) {
				return len(match)
			}
			if len(match) > sixteen && passesLuhn(match[:sixteen]) {
				return sixteen // the three digits after it are something else
			}
			return 0
		},
	}
}

func token() pattern {
	forms := []struct{ start, rest string }{
		{"eyJ", `[\w-]{8,}\.[\w-]{8,}\.[\w-]*`},
		{"Bearer ", `[\w.~+/-]{16,}=*`},
		{"sk-", `[\w-]{20,}`},
		{"sk_", `(?:live|test)_\w{16,}`},
		{"rk_", `(?:live|test)_\w{16,}`},
		{"gh", `[pousr]_\w{30,}`},
		{"github_pat_", `\w{30,}`},
		{"glpat-", `[\w-]{20,}`},
		{"xox", `[abeprs]-[\w-]{10,}`},
		{"AKIA", `[A-Z0-9]{16}\b`},
		{"ASIA", `[A-Z0-9]{16}\b`},
		{"AIza", `[\w-]{35}`},
	}
	starts := []string{"PRIVATE KEY"}
	source := `-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)`
	for _, form := range forms {
		starts = append(starts, form.start)
		source += `|\b` + form.start + form.rest
	}
	return pattern{
		Regexp: regexp.MustCompile(source),
		worthTrying: func(text string) bool {
			return len(text) >= 15 && slices.ContainsFunc(starts, func(start string) bool { return strings.Contains(text, start) })
		},
	}
}

// hasDigits reports whether text has count digits in a row, not minding what
// numbers are grouped with.
func hasDigits(text string, count int) bool {
	run := 0
	for i := 0; i < len(text) && run < count; i++ {
		switch c := text[i]; {
		case c-'0' <= 9:
			run++
		case c != ' ' && c != '-' && c != '.' && c != '(' && c != ')':
			run = 0
		}
	}
	return run == count
}

func passesLuhn(number string) bool {
	sum, double := 0, false
	for _, c := range slices.Backward([]byte(number)) {
		digit := int(c - '0')
		if digit > 9 {
			continue
		}
		if double {
			digit = digit*2%10 + digit/5
		}
		sum, double = sum+digit, !double
	}
	return sum%10 == 0
}
