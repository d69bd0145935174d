// Package sample is compiled both by Go and by gowasm, whose results must agree.
package sample

var sum int64

func mix(n int64) { sum = sum*31 + n }

func twice(n int64) int64 { return n + n }

//wasm:inline
func mixBool(b bool) {
	if mix(1); b {
		mix(2)
	}
}

// Arithmetic uses each operator and conversion.
func Arithmetic(a, b int64) int64 {
	sum = 0
	x, y, u, v := int32(a), int32(b), uint64(a), uint64(b)
	mix(a + b - a*b ^ a&b | -a + twice(twice(b)))
	mix(int64(x + y - x*y ^ x&y | -x))
	mix(a<<(y&63) + a>>(b&63) + int64(u>>(v&63)) + int64(x>>(v&31)) + int64(x<<3))
	if y != 0 && y != -1 {
		mix(a/b + a%b + int64(u/v+u%v) + int64(x/y+x%y))
	}
	f, g := float64(x)/4, -float64(b)+float64(u)*0.5
	mix(int64(f*3 - 1))
	mixBool(a < b != (u < v) || x >= y && !(f > g))
	mixBool(a <= b == (u >= v) && (x > y || f <= g))
	mixBool(f == g || x == y || f < g != (u > v))
	return sum
}

// Control uses each statement.
func Control(a, b int64) int64 {
	sum = 0
	const letters = "jq\x00é"
outer:
	for i := range 6 {
		var j int64
		for ; j < 5; j++ {
			switch (a + b + j) & 7 {
			case 0, 1:
				continue
			case 2:
				continue outer
			default:
				mix(int64(letters[i%len(letters)]))
			case 3:
				if i > 3 {
					break outer
				} else if !(i == 1 || j == 1) {
					break
				}
				a, b = b, a+1
			}
			mix(j)
		}
		b--
	}
	return sum + factorial(a&7)
}

func factorial(n int64) int64 {
	if n == 0 {
		return 1
	}
	return n * factorial(n-1)
}
