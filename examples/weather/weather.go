// Package weather is the example that `sluice demo` runs: a configuration, and
// a mock of the REST API behind it.
package weather

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/valyala/fasthttp"
)

// Config is the decK file. It reads DECK_WEATHER_URL and DECK_WEATHER_KEY.
//
//go:embed weather.yaml
var Config []byte

// Path is where the API answers.
const Path = "/data/2.5/weather"

type station struct {
	name, country string
	lat, lon      float64
}

var stations = []station{
	{"Mita", "JP", 35.65, 139.74}, {"Lisbon", "PT", 38.72, -9.14}, {"Nairobi", "KE", -1.29, 36.82},
	{"Lima", "PE", -12.05, -77.04}, {"Tromsø", "NO", 69.65, 18.96}, {"Hobart", "AU", -42.88, 147.33},
	{"Denver", "US", 39.74, -104.99}, {"Pune", "IN", 18.52, 73.86},
}

var skies = []string{"clear sky", "few clouds", "broken clouds", "light rain"}

const reply = `{"coord":{"lon":%g,"lat":%g},"weather":[{"id":803,"main":"Clouds","description":%q,"icon":"04d"}],` +
	`"base":"stations","main":{"temp":%g,"feels_like":%.2f,"temp_min":%.2f,"temp_max":%.2f,"pressure":1017,` +
	`"humidity":%d,"sea_level":1017,"grnd_level":1015},"visibility":10000,"wind":{"speed":4.12,"deg":340,"gust":6.71},` +
	`"clouds":{"all":75},"dt":1767312000,"sys":{"type":2,"id":268395,"country":%q,"sunrise":1767304260,"sunset":1767339540},` +
	`"timezone":%d,"id":1856717,"name":%q,"cod":200}`

// API returns a weather API that wants key as appid, and makes up its weather from lat and lon.
func API(key string) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		ctx.SetContentType("application/json; charset=utf-8")
		query := ctx.QueryArgs()
		lat, latErr := strconv.ParseFloat(string(query.Peek("lat")), 64)
		lon, lonErr := strconv.ParseFloat(string(query.Peek("lon")), 64)
		switch {
		case string(ctx.Path()) != Path:
			refuse(ctx, fasthttp.StatusNotFound, "no such resource")
		case string(query.Peek("appid")) != key:
			refuse(ctx, fasthttp.StatusUnauthorized, "invalid API key")
		case latErr != nil || lonErr != nil || !(math.Abs(lat) <= 90 && math.Abs(lon) <= 180):
			refuse(ctx, fasthttp.StatusBadRequest, "lat must be within ±90 and lon within ±180")
		default:
			report(ctx, lat, lon, string(query.Peek("units")) == "metric")
		}
	}
}

func report(ctx *fasthttp.RequestCtx, lat, lon float64, metric bool) {
	nearest := slices.MinFunc(stations, func(a, b station) int {
		return cmp.Compare(math.Hypot(a.lat-lat, a.lon-lon), math.Hypot(b.lat-lat, b.lon-lon))
	})
	temp := 30 - 0.47*math.Abs(lat)
	if !metric {
		temp += 273.15
	}
	temp = math.Round(temp*100) / 100
	humidity := 41 + int(math.Abs(lon))%40
	fmt.Fprintf(ctx, reply, lon, lat, skies[(humidity-41)/10], temp, temp-1.1, temp-2, temp+2,
		humidity, nearest.country, int(lon/15)*3600, nearest.name)
}

func refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	ctx.SetStatusCode(status)
	fmt.Fprintf(ctx, `{"cod":%d,"message":%q}`, status, message)
}
