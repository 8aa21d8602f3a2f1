<?xml version="1.0" encoding="UTF-8"?>
{% set failures = rows | selectattr("status", "in", ["failed", "worse"]) | list | length %}
{% set skipped = rows | selectattr("status", "eq", "ungraded") | list | length %}
<testsuites name="Hivewright" tests="{{ rows | length }}" failures="{{ failures }}" errors="0">
  <testsuite name="{{ title }}" tests="{{ rows | length }}" failures="{{ failures }}" errors="0" skipped="{{ skipped }}">
    <properties><property name="summary" value="{{ headline }}"/></properties>
{% for row in rows %}
{% set last = row.answers | last %}
    <testcase classname="{{ title }}" name="{{ loop.index }}. {{ row.label | line(120) }}" time="{{ last.latency_ms / 1000 }}">
{% if row.status == "ungraded" %}
      <skipped message="{{ row.answers | selectattr("problem") | map(attribute="problem") | join(" ") | line(300) }}"/>
{% elif row.status in ["failed", "worse"] %}
      <failure message="{{ row.status }}: {{ (last.problem or "it scored " ~ last.score | percent) | line(300) }}">input: {{ row.input }}
{% for answer in row.expected %}expected: {{ answer }}
{% endfor %}
{% for answer in row.answers %}{{ sides[loop.index0] }} ({{ answer.score | percent }}): {{ answer.output }}
{% if answer.problem %}problem: {{ answer.problem }}
{% endif %}
{% endfor %}</failure>
{% endif %}
    </testcase>
{% endfor %}
  </testsuite>
</testsuites>
