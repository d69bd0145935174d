package library_test

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/examples/library"
	"github.com/sluice/sluice/host/hosttest"
)

func TestExample(t *testing.T) {
	file, err := os.ReadFile("library.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range hosttest.Eras {
		catalogue, lending := httptest.NewServer(library.Catalogue()), httptest.NewServer(library.Lending())
		t.Cleanup(catalogue.Close)
		t.Cleanup(lending.Close)
		g := hosttest.Start(t, "%s", strings.NewReplacer("http://127.0.0.1:8091", catalogue.URL, "http://127.0.0.1:8092", lending.URL).Replace(string(file)))
		session := hosttest.Connect(t, g.URL+"/library/mcp", version, nil)

		const lend, loan = `{"path_book":2,"body":{"card":"C-17"}}`, `{"book":"2","card":"C-17","desk":"online"}`
		for _, call := range []struct {
			tool, arguments, want string
			isError               bool
		}{
			{"find-books", `{"query_title":"rivers"}`, `[{"id":2,"title":"Rivers and Canals"}]`, false},
			{"lend-book", lend, loan, false},
			{"show-loan", `{"path_book":2}`, loan, false},
			{"lend-book", lend, "the book is lent already", true},
		} {
			if text, isError := hosttest.CallText(t, session, call.tool, call.arguments); !strings.Contains(text, call.want) || isError != call.isError {
				t.Errorf("%s gives %s, error %t", call.tool, text, isError)
			}
		}
	}
}
