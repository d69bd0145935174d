package safe_test

import (
	"bytes"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/mcp/safe"
)

func TestPanicIsLoggedAndWaitersAreAnswered(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

	var group sync.WaitGroup
	safe.GoIn(&group, func() { panic("first fault") })
	group.Wait()

	done := make(chan error)
	safe.Go(func() {
		defer safe.Recover(func(err error) { done <- err })
		panic("second fault")
	})
	if err := <-done; !errors.Is(err, safe.ErrPanic) {
		t.Errorf("the waiter got %v", err)
	}
	for _, want := range []string{"panicked", "first fault", "second fault", "safe_test.go"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q: %s", want, &log)
		}
	}
}

func TestEveryGoroutineIsStartedHere(t *testing.T) {
	files, checked := token.NewFileSet(), 0
	check := func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata", entry.Name() == "safe":
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go"), strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for node := range ast.Preorder(file) {
			if startsGoroutine(node) {
				t.Errorf("%s: a panic here would end the gateway; use safe.Go or safe.GoIn", files.Position(node.Pos()))
			}
		}
		return nil
	}
	for _, root := range []string{"../../cmd", "../../host", "../../mcp"} {
		checked = 0
		if err := filepath.WalkDir(root, check); err != nil || checked == 0 {
			t.Errorf("checked %d files in %s: %v", checked, root, err)
		}
	}
}

// startsGoroutine reports whether a node is a go statement, or a method such as WaitGroup.Go.
func startsGoroutine(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GoStmt:
		return true
	case *ast.CallExpr:
		if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Go" {
			receiver, ok := method.X.(*ast.Ident)
			return !ok || receiver.Name != "safe"
		}
	}
	return false
}
