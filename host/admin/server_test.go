package admin_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/host/admin"
	"github.com/sluice/sluice/host/hosttest"
)

func TestOnlyHealthNeedsNoToken(t *testing.T) {
	r := start(t, &admin.Control{})
	for _, request := range []string{"GET /status", "GET /services", "GET /routes/r", "GET /plugins", "GET /config", "POST /config", "POST /sync"} {
		method, path, _ := strings.Cut(request, " ")
		for _, header := range []string{"Accept: */*", "Authorization: Bearer ", bearer + "x", "Kong-Admin-Token: x"} {
			if reply := hosttest.Do(t, method, r.admin+path, "", header); reply.Status != http.StatusUnauthorized {
				t.Errorf("%s with %q: %d", request, header, reply.Status)
			}
		}
	}
	for want, reply := range map[int][]hosttest.Reply{
		http.StatusOK:        {r.get("/health"), r.get("/status", bearer), r.get("/status", "Kong-Admin-Token: "+token)},
		http.StatusForbidden: {r.get("/health", "Host: rebound.example")},
	} {
		for _, got := range reply {
			if got.Status != want {
				t.Errorf("got %d %s, want %d", got.Status, got.Body, want)
			}
		}
	}
}

func TestReadyOnlyWhileServingAConfiguration(t *testing.T) {
	r := start(t, &admin.Control{})
	before := r.get("/ready").Status
	r.sync(saying("a"), nil)
	during := r.get("/status/ready").Status
	if err := r.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if after := r.get("/ready").Status; before != 503 || during != 200 || after != 503 {
		t.Errorf("got %d, %d, %d", before, during, after)
	}
}

func TestKongsReadEndpoints(t *testing.T) {
	r := start(t, &admin.Control{})
	hash := r.get("/status", bearer).Get("configuration_hash").Str
	r.sync(`services: [{name: s, url: "https://api.test/v1", routes: [{name: r, paths: [/r], plugins: [{name: key-auth}]}]}]`, nil)
	service, route := r.get("/services/s", bearer), r.get("/routes", bearer).Get("data.0")
	plugin := r.get("/plugins", bearer).Get("data.0")
	if got := service.Get("[protocol,host,port,path,retries]").Raw; got != `["https","api.test",443,"/v1",5]` {
		t.Errorf("got %s", service.Body)
	}
	if route.Get("service.id").Str != service.Get("id").Str || plugin.Get("route.id").Str != route.Get("id").Str {
		t.Errorf("the references do not meet: %s %s", route, plugin)
	}
	if got := r.get("/plugins/"+plugin.Get("id").Str, bearer).Get("config.key_names").Raw; got != `["apikey"]` {
		t.Errorf("got %s", got)
	}
	if r.get("/services/other", bearer).Status != http.StatusNotFound || r.get("/status", bearer).Get("configuration_hash").Str == hash {
		t.Error("an unknown service was found, or the hash stood still")
	}
}

func TestPostConfigInEachOfKongsForms(t *testing.T) {
	r := start(t, &admin.Control{})
	for name, form := range map[string]func(text string) (contentType, body string){
		"plain": func(text string) (string, string) { return "application/x-www-form-urlencoded", text },
		"form": func(text string) (string, string) {
			return "application/x-www-form-urlencoded", "config=" + url.QueryEscape(text)
		},
		"json": func(text string) (string, string) {
			body, _ := json.Marshal(map[string]string{"config": text})
			return "application/json", string(body)
		},
		"multipart": func(text string) (string, string) {
			return "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=config; filename=k.yaml\r\n\r\n" + text + "\r\n--b--\r\n"
		},
	} {
		contentType, body := form(version + saying(name))
		if reply := hosttest.Do(t, "POST", r.admin+"/config", body, bearer, "Content-Type: "+contentType); reply.Status != http.StatusCreated {
			t.Errorf("%s: %d %s", name, reply.Status, reply.Body)
		}
		r.mustSay(name)
	}
	if reply := hosttest.Do(t, "POST", r.admin+"/config", "", bearer); reply.Status != http.StatusBadRequest {
		t.Errorf("an empty body: %d %s", reply.Status, reply.Body)
	}
}
