package mcptest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Party is the client or the server of a transcript. The code under test is between the two.
type Party struct {
	// Send hands a line to that code, and Got has the lines that it has sent to this party.
	Send func(line string)
	Got  <-chan string
}

// ReplayAll plays each transcript in testdata, between parties that connect returns.
//
// A transcript has lines such as "client sends: TEXT" and "server gets: TEXT",
// and comments after #. What a party gets must match to the byte, and in order.
// $NAME stands for a generated value, which is the same throughout the file.
func ReplayAll(t *testing.T, connect func(t *testing.T) (client, server Party)) {
	paths, _ := filepath.Glob("testdata/*.transcript")
	if len(paths) == 0 {
		t.Fatal("testdata has no transcripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".transcript"), func(t *testing.T) {
			t.Parallel()
			client, server := connect(t)
			replay(t, path, map[string]Party{"client": client, "server": server})
		})
	}
}

var (
	transcriptLine = regexp.MustCompile(`^(client|server) +(sends|gets): +(.*)$`)
	placeholder    = regexp.MustCompile(`\$[A-Z]+`)
)

func replay(t *testing.T, path string, parties map[string]Party) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		parts := transcriptLine.FindStringSubmatch(line)
		if parts == nil {
			t.Fatalf("%s:%d: this is neither a message nor a comment", path, i+1)
		}
		party, message := parties[parts[1]], fill(parts[3], values)
		if parts[2] == "sends" {
			party.Send(message)
			continue
		}
		select {
		case got := <-party.Got:
			if !match(message, got, values) {
				t.Fatalf("%s:%d: the %s\n got %s\nwant %s", path, i+1, parts[1], got, message)
			}
		case <-time.After(30 * time.Second):
			t.Fatalf("%s:%d: the %s got nothing", path, i+1, parts[1])
		}
	}
	for name, party := range parties {
		if len(party.Got) > 0 {
			t.Errorf("%s: the %s also got %s", path, name, <-party.Got)
		}
	}
}

func fill(message string, values map[string]string) string {
	return placeholder.ReplaceAllStringFunc(message, func(name string) string {
		if value, known := values[name]; known {
			return value
		}
		return name
	})
}

// match compares two messages, and learns the values of the placeholders in want.
func match(want, got string, values map[string]string) bool {
	literals := placeholder.Split(want, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	found := regexp.MustCompile("^" + strings.Join(literals, `([^"]+)`) + "$").FindStringSubmatch(got)
	if found == nil {
		return false
	}
	for i, name := range placeholder.FindAllString(want, -1) {
		values[name] = found[i+1]
	}
	return fill(want, values) == got // a name that occurs twice has one value
}
