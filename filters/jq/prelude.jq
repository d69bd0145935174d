# Definitions that go before every program, as far as it uses them. They stand
# in for the parts of gojq that would lose the order of keys, and add what jq has
# and gojq lacks. Each may use those above it, and sees gojq's own function under
# any name that is not defined until further down. This file is not rewritten:
# write _each for .[] over an object, and no object with several keys.

def _gojq_add: add;
def _gojq_join(s): join(s);
def _gojq_flatten(depth): flatten(depth);
def _gojq_format(name): format(name);
def _gojq_match(re): match(re);
def _gojq_match(re; flags): match(re; flags);
def _gojq_reverse: reverse;
def _gojq_sort_by(f): sort_by(f);
def _gojq_group_by(f): group_by(f);
def _gojq_unique_by(f): unique_by(f);
def _gojq_ltrimstr(s): ltrimstr(s);
def _gojq_rtrimstr(s): rtrimstr(s);

# What the syntax is rewritten to.
def _each: if _is_object then .[_keys_in_order[]] else .[] end;
def _sum(left; right): right as $r | left | if _is_object then _merge($r) else . + $r end;
def _product(left; right): right as $r | left | if _is_object then _merge_deep($r) else . * $r end;
def _and_members(before; after): before as $b | after as $a | $b | _merge($a);
def _set(paths; value): value as $v | _set_paths([path(paths)]; $v);
def _update(paths; f):
  reduce path(paths) as $path (_draft;
    label $done
    | ((_draft_get($path) | f) as $new | _draft_set($path; $new), break $done), _draft_drop($path))
  | _draft_finish;

# Going through an object.
def keys_unsorted: if _is_object then _keys_in_order else keys end;
def map(f): [_values_in_order[] | f];
def recurse: recurse(_each?);
def paths: path(_each? | recurse);
def paths(f): path(_each? | recurse | select(f));
def leaf_paths: paths(scalars);
def add: _values_in_order | if _all_objects then _merge_all else _gojq_add end;
def add(f): [f] | add;
def join($separator): _values_in_order | _gojq_join($separator);
def flatten($depth): _values_in_order | _gojq_flatten($depth);
def flatten: flatten(infinite);
def to_entries: _to_entries;
def from_entries: _from_entries;
def with_entries(f): [_to_entries[] | f] | _from_entries;

# Changing one.
def setpath($path; $value): _set_paths([$path]; $value);
def delpaths($paths): _delete_paths($paths);
def del(f): _delete_paths([path(f)]);
def map_values(f): _refill([_values_in_order[] | [first(f)]]);
def walk(f):
  def visit: if _is_object then map_values(visit) elif type == "array" then map(visit) end | f;
  visit;
def pick(f):
  . as $whole
  | reduce path(f) as $path (null | _draft; _draft_set($path; $whole | getpath($path)))
  | _draft_finish;
def INDEX(rows; key): [rows | . as $row | {key: (key | _to_string)} | .value = $row] | _from_entries;
def INDEX(key): INDEX(_each; key);

def tostream:
  def events($at):
    if (_is_object or type == "array") and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($at + [$key])), [$at + $keys[-1:]]
    else [$at, .] end;
  events([]);
# The state is [the value so far, whether it is complete].
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $value
    | ($event[0] | length) as $depth
    | if $event | length == 2 then [($value | setpath($event[0]; $event[1])), $depth == 0]
      else [$value, $depth == 1] end;
    select(.[1])[0]);

# Sorting.
def reverse: if . == null then [] else _gojq_reverse end;
def sort_by(f): _gojq_sort_by(f | _parsed);
def group_by(f): _gojq_group_by(f | _parsed);
def unique_by(f): _gojq_unique_by(f | _parsed);

# Text.
def tostring: _to_string;
def tojson: _to_json;
def fromjson: _from_json;
def format($name):
  if $name == "json" then tojson
  elif $name == "base32" then tostring | _to_base32
  elif $name == "base32d" then tostring | _from_base32
  elif $name | IN("csv", "tsv", "sh") then _gojq_format($name)
  else tostring | _gojq_format($name) end;
def _tohtml: tostring | _gojq_format("html");
def _touri: tostring | _gojq_format("uri");
def _tobase64: tostring | _gojq_format("base64");
def match(re): _gojq_match(re) | _order_match;
def match(re; flags): _gojq_match(re; flags) | _order_match;
def _named_captures: [.captures[] | select(.name) | .value = .string] | _from_entries;
def capture(re): _gojq_match(re) | _named_captures;
def capture(re; flags): _gojq_match(re; flags) | _named_captures;
def ltrimstr($s): if type == "string" and ($s | type) == "string" then _gojq_ltrimstr($s) end;
def rtrimstr($s): if type == "string" and ($s | type) == "string" then _gojq_rtrimstr($s) end;

# There is no standard error to write to.
def debug: .;
def debug(message): (message | empty), .;
def stderr: .;
