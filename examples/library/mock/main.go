// Command mock serves the library example's two APIs.
package main

import (
	"flag"
	"log"
	"net/http"

	"github.com/sluice/sluice/examples/library"
)

func main() {
	catalogue := flag.String("catalogue", "127.0.0.1:8091", "the catalogue's address")
	lending := flag.String("lending", "127.0.0.1:8092", "the lending API's address")
	flag.Parse()
	log.Printf("serving the catalogue on %s and lending on %s", *catalogue, *lending)
	go func() { log.Fatal(http.ListenAndServe(*catalogue, library.Catalogue())) }()
	log.Fatal(http.ListenAndServe(*lending, library.Lending()))
}
