// Package library mocks the two REST APIs that library.yaml joins into one MCP endpoint.
package library

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
)

type book struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
}

var books = []book{{1, "The Art of Lock Keeping"}, {2, "Rivers and Canals"}, {3, "A Short History of Canal Boats"}}

// Catalogue returns the API that finds books.
func Catalogue() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /books", func(w http.ResponseWriter, r *http.Request) {
		found := []book{}
		for _, b := range books {
			if strings.Contains(strings.ToLower(b.Title), strings.ToLower(r.URL.Query().Get("title"))) {
				found = append(found, b)
			}
		}
		reply(w, http.StatusOK, found)
	})
	return mux
}

type loan struct {
	Book      string `json:"book"`
	Card      string `json:"card"`
	Desk      string `json:"desk"`
	StaffNote string `json:"staff_note"`
}

// Lending returns the API that records loans, one for each book.
func Lending() http.Handler {
	var loans sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("POST /books/{book}/loans", func(w http.ResponseWriter, r *http.Request) {
		var l loan
		if json.NewDecoder(r.Body).Decode(&l) != nil || l.Card == "" {
			refuse(w, http.StatusBadRequest, "a loan needs a card")
			return
		}
		l.Book, l.Desk, l.StaffNote = r.PathValue("book"), r.Header.Get("X-Desk"), "check the binding on return"
		if _, lent := loans.LoadOrStore(l.Book, l); lent {
			refuse(w, http.StatusConflict, "the book is lent already")
			return
		}
		reply(w, http.StatusCreated, l)
	})
	mux.HandleFunc("GET /books/{book}/loans", func(w http.ResponseWriter, r *http.Request) {
		if l, lent := loans.Load(r.PathValue("book")); lent {
			reply(w, http.StatusOK, l)
		} else {
			refuse(w, http.StatusNotFound, "the book is not lent")
		}
	})
	return mux
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"error": message})
}

func reply(w http.ResponseWriter, status int, content any) {
	body, _ := json.Marshal(content) // these types always encode
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
