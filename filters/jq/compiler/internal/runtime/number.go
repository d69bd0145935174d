package runtime

import "github.com/sluice/sluice/filters/jq/internal/wire"

// An integer has 60 bits. A larger one stays digits, which can be printed and
// compared; arithmetic on it is left to gojq, as are NaN and the infinities.
const (
	intLimit = 1 << 59
	// safeDigits is how many digits always fit in an int64.
	safeDigits = 18
	// exactLimit is where a float stops holding every integer.
	exactLimit = 1 << 53
)

// Int returns an integer that is known to fit.
func Int(n int64) Value { return Value(n)<<4 | Value(kindInt) }

func count(n int) Value { return Int(int64(n)) }

func integer(v Value) int64 { return int64(v >> 4) }

func checkedInt(n int64) Value {
	if n <= -intLimit || n >= intLimit {
		GiveUp()
	}
	return Int(n)
}

// Float returns a float.
func Float(f float64) Value {
	if !(abs(f) < 1e308) {
		GiveUp()
	}
	at := allocate(8)
	storeFloat(at, f)
	return newValue(kindFloat, at, 0)
}

// float returns the value of an integer or a float.
func float(v Value) float64 {
	if kind(v) == kindInt {
		return float64(integer(v))
	}
	return loadFloat(address(v))
}

// parsed returns a number as an integer or a float, unless it is a large integer.
// Anything else stays as it is.
func parsed(v Value) Value {
	if kind(v) != kindDigits {
		return v
	}
	var mantissa int64
	digits, scale, fraction := 0, 1.0, false
	for i := range Size(v) {
		switch c := byteAt(v, i); {
		case uint(c-'0') <= 9:
			mantissa = mantissa*10 + int64(c-'0')
			digits++
			if fraction {
				scale *= 10
			}
		case c == '.':
			fraction = true
		case c != '-':
			return CallHost(wire.ParseFloat, v)
		}
	}
	switch {
	case !fraction && (digits > safeDigits || mantissa >= intLimit):
		return v
	case !fraction && isNegative(v):
		return Int(-mantissa)
	case !fraction:
		return Int(mantissa)
	case digits > safeDigits || mantissa > exactLimit:
		return CallHost(wire.ParseFloat, v)
	case isNegative(v):
		scale = -scale
	}
	return Float(float64(mantissa) / scale) // both are exact, so the quotient is the nearest float
}

// numeric returns a number as an integer or a float.
func numeric(v Value) Value {
	if kind(v) == kindDigits {
		if v = parsed(v); kind(v) == kindDigits {
			GiveUp()
		}
	}
	return v
}

// toIndex cuts a number to an integer, which is past any container if it is large.
func toIndex(v Value) int {
	f := float(numeric(v))
	if abs(f) > maxSize {
		f = withSign(maxSize+1, f)
	}
	return int(f)
}

// isNegative takes an integer or digits.
func isNegative(v Value) bool {
	return kind(v) == kindInt && v < 0 || kind(v) == kindDigits && byteAt(v, 0) == '-'
}

// Negate is unary minus.
func Negate(v Value) Value {
	switch kind(v) {
	case kindInt:
		return Int(-integer(v))
	case kindFloat:
		return Float(-float(v))
	case kindDigits:
		if isNegative(v) {
			return newValue(kindDigits, address(v)+1, Size(v)-1)
		}
		start := top
		writeByte('-')
		writeText(v)
		return newValue(kindDigits, start, top-start)
	}
	return Failed
}

// calculate applies one of + - * / % to two numbers.
func calculate(a Value, operator int, b Value) Value {
	if !isNumber(a) || !isNumber(b) {
		return Failed
	}
	a, b = numeric(a), numeric(b)
	x, y := float(a), float(b)
	whole := both(a, b, kindInt)
	switch {
	case operator == '+' && whole:
		return checkedInt(integer(a) + integer(b))
	case operator == '+':
		return Float(x + y)
	case operator == '-' && whole:
		return checkedInt(integer(a) - integer(b))
	case operator == '-':
		return Float(x - y)
	case operator == '*' && !whole:
		return Float(x * y)
	case operator == '*' && abs(x*y) < intLimit:
		return checkedInt(integer(a) * integer(b))
	case operator == '*':
		return GiveUp()
	case y == 0 || operator == '%' && abs(y) < 1:
		return Failed
	case operator == '/' && whole && integer(a)%integer(b) == 0:
		return Int(integer(a) / integer(b))
	case operator == '/':
		return Float(x / y)
	case whole:
		return Int(integer(a) % integer(b))
	case abs(x) < intLimit && abs(y) < intLimit:
		return Int(int64(x) % int64(y))
	}
	return GiveUp()
}

// Floor is floor.
func Floor(v Value) Value {
	if !isNumber(v) {
		return Failed
	}
	return Float(floor(float(numeric(v))))
}

// Ceil is ceil.
func Ceil(v Value) Value {
	if !isNumber(v) {
		return Failed
	}
	return Float(ceil(float(numeric(v))))
}

// Round is round, which takes a half away from zero.
func Round(v Value) Value {
	if !isNumber(v) {
		return Failed
	}
	f := float(numeric(v))
	whole := trunc(f)
	if abs(f-whole) >= 0.5 {
		whole += withSign(1, f)
	}
	return Float(whole)
}
