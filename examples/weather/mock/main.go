// Command mock serves the weather example's API.
package main

import (
	"flag"
	"log"

	"github.com/valyala/fasthttp"

	"github.com/sluice/sluice/examples/weather"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	key := flag.String("key", "example-key", "the API key to ask for")
	flag.Parse()
	log.Printf("serving http://%s%s", *listen, weather.Path)
	log.Fatal(fasthttp.ListenAndServe(*listen, weather.API(*key)))
}
