// Values as text, in each of the ways that Python writes them.
#pragma once

#include "chat/jinja/value.h"

jinja_string jinja_str(jinja_run *run, jinja_value x);
jinja_string jinja_repr(jinja_run *run, jinja_value x);

// `x` as markup: escaped for HTML, unless it is markup already.
jinja_value jinja_escape(jinja_run *run, jinja_value x);

// The options of json.dumps.
typedef struct jinja_json_style {
  bool ascii_only, sort_keys, is_indented;
  jinja_string indent, item_separator, key_separator;
} jinja_json_style;

jinja_string jinja_json(jinja_run *run, jinja_value x, const jinja_json_style *style);

// `pattern % values`, where `values` is a tuple, a dict or one value.
jinja_string jinja_percent(jinja_run *run, jinja_string pattern, jinja_value values);

// `pattern.format(*positional, **named)`.
jinja_string jinja_format(jinja_run *run, jinja_string pattern, jinja_list positional,
                          const jinja_dict *named);
