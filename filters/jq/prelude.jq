# Definitions that go before every program, as far as it uses them. They stand
# in for the parts of gojq that would lose the order of keys, and add what jq has
# and gojq lacks. Each may use those above it, and sees gojq's own function under
# any name that is not defined until further down. This file is not rewritten:
# write _each for .[] over an object, and no object with several keys.

def _gojq_add: add;
def _gojq_join(s): join(s);
def _gojq_flatten(depth): flatten(depth);
def _gojq_format(name): format(name);
def _gojq_mktime: mktime;
def _gojq_reverse: reverse;
def _gojq_sort_by(f): sort_by(f);
def _gojq_group_by(f): group_by(f);
def _gojq_unique_by(f): unique_by(f);
def _gojq_ltrimstr(s): ltrimstr(s);
def _gojq_rtrimstr(s): rtrimstr(s);

# What the syntax is rewritten to.
def _each: if _is_object then .[_keys_in_order[]] else .[] end;
def _sum(left; right): right as $r | left | if _is_container then _merge($r) else . + $r end;
def _product(left; right): right as $r | left | if _is_object then _merge_deep($r) else . * $r end;
def _and_members(before; after): before as $b | after as $a | $b | _merge($a);
def _set(paths; value): value as $v | _set_paths([path(paths)]; $v);
def _update(paths; f):
  reduce path(paths) as $path (_draft;
    label $done
    | ((_draft_get($path) | f) as $new | _draft_set($path; $new), break $done), _draft_drop($path))
  | _draft_finish;

# What a loop's state is read and changed with, beside the natives.
def _draft_length($path): _draft_measure($path) // (_draft_get($path) | length);
def _draft_has($path; $key): _draft_has_key($path; $key) as $has | if $has == null then _draft_get($path) | has($key) else $has end;
def _draft_getpath($path; $rest):
  if $rest | type == "array" and all(type == "string") then _draft_get($path + $rest) else _draft_get($path) | getpath($rest) end;
def _draft_update($path; f): [first(_draft_get($path) | f)] as $new | if $new == [] then _draft_delete($path) else _draft_set($path; $new[0]) end;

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
def any(f): any(_each; f);
def all(f): all(_each; f);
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
def combinations: if length == 0 then [] else (.[0] | _each) as $item | [$item] + (.[1:] | combinations) end;
def combinations(count): . as $items | [range(count) | $items] | combinations;
def JOIN($index; key): map([., $index[key]]);

def tostream:
  def events($at):
    if (_is_object or type == "array") and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($at + [$key])), [$at + $keys[-1:]]
    else [$at, .] end;
  events([]);
def fromstream(events):
  foreach events as $event (null | _draft;
    if $event | length == 2 then _draft_set($event[0]; $event[1]) end;
    select($event[0] | length == (if $event | length == 2 then 0 else 1 end))
    | _draft_get([]) as $whole | _draft_set([]; null) | $whole);

# Sorting.
def reverse: if . == null then [] else _gojq_reverse end;
def sort_by(f): _gojq_sort_by(f | _parsed);
def group_by(f): _gojq_group_by(f | _parsed);
def unique_by(f): _gojq_unique_by(f | _parsed);

# Numbers.
def have_literal_numbers: true;
def have_decnum: true;
def gamma: lgamma;
def lgamma_r: [lgamma, if . < 0 and . != floor and floor % 2 != 0 then -1 else 1 end];
def mktime: _gojq_mktime | floor;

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
def ltrimstr($s): if type == "string" and ($s | type) == "string" then _gojq_ltrimstr($s) end;
def rtrimstr($s): if type == "string" and ($s | type) == "string" then _gojq_rtrimstr($s) end;

# Regular expressions. _match hides gojq's, which keeps each pattern for good.
def _match(re; flags; only_test): error("_match is not for programs");
def match(re; flags): _matches(re; flags; $machine)[];
def match($re): if $re | type == "array" then match($re[0]; $re[1]) else match($re; null) end;
def test(re; flags): _test(re; flags; $machine);
def test($re): if $re | type == "array" then test($re[0]; $re[1]) else _test($re; null; $machine) end;
def capture(re; flags): _cut(re; flags; $machine)[1][];
def capture($re): if $re | type == "array" then capture($re[0]; $re[1]) else capture($re; null) end;
def scan($re; $flags): _scan($re; "g" + $flags; $machine)[];
def scan($re): scan($re; null);
def split($re; $flags): _cut($re; "g" + $flags; $machine)[0];
def splits($re; $flags): split($re; $flags)[];
def splits($re): splits($re; null);
def sub($re; replacement; $flags):
  (_cut($re; $flags; $machine) as [$gaps, $captures] | [$captures[] | [replacement]] | _weave($gaps)[]) // .;
def sub($re; replacement): sub($re; replacement; null);
def gsub($re; replacement; flags): sub($re; replacement; flags + "g");
def gsub($re; replacement): sub($re; replacement; "g");

# There is no standard error to write to.
def debug: .;
def debug(message): (message | empty), .;
def stderr: .;
