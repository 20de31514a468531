{% set app = "app<<.>>" %}
{% set limit = 100 if grains['env'] == 'prod' else 10 %}
pgpillar:
  groups:
{% for level in ['owner', 'read', 'write'] %}
    {{ app }}_{{ level }}: {comment: "{{ level | capitalize }} of {{ app }} on {{ grains['id'] }}"}
{% endfor %}
  databases:
    {{ app }}: {owner: {{ app }}_owner, connection_limit: {{ limit }}}
  grants:
{% for level in ['read', 'write'] %}
    {{ app }}_{{ level }}s: {to: {{ app }}_{{ level }}, database: {{ app }}, schemas: public, access: {{ level }}}
{% endfor %}
