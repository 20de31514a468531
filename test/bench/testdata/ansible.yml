# For community.postgresql 2, which also grants USAGE on future types unless told not to.
- hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    ansible_pipelining: true
    databases: [<<join .Databases ", ">>]
    schemas: [<<join .Schemas ", ">>]
    levels: [{name: read, privs: SELECT}, {name: write, privs: "SELECT,INSERT,UPDATE,DELETE"}]
    logins:
<<- range .Logins>>
      - {name: <<.Name>>, groups: [<<index .Groups 0>>, <<index .Groups 1>>]}
<<- end>>
  tasks:
    - community.postgresql.postgresql_user: {name: "{{ item.0 }}_{{ item.1.name }}", role_attr_flags: NOLOGIN}
      loop: "{{ databases | product(levels) }}"
    - community.postgresql.postgresql_user: {name: "{{ item.name }}"}
      loop: "{{ logins }}"
    - community.postgresql.postgresql_membership:
        groups: "{{ group }}"
        target_roles: "{{ logins | selectattr('groups', 'contains', group) | map(attribute='name') }}"
      vars: {group: "{{ item.0 }}_{{ item.1.name }}"}
      loop: "{{ databases | product(levels) }}"
    - community.postgresql.postgresql_privs: {login_db: "{{ item }}", roles: "{{ item }}_read,{{ item }}_write", type: database, privs: CONNECT}
      loop: "{{ databases }}"
    - community.postgresql.postgresql_privs:
        {login_db: "{{ item }}", roles: "{{ item }}_read,{{ item }}_write", type: schema, objs: "{{ schemas | join(',') }}", privs: USAGE}
      loop: "{{ databases }}"
    - community.postgresql.postgresql_privs:
        {login_db: "{{ item.0 }}", roles: "{{ item.0 }}_{{ item.1.name }}", schema: "{{ item.2 }}", privs: "{{ item.1.privs }}", objs: ALL_IN_SCHEMA}
      loop: "{{ databases | product(levels, schemas) }}"
    - community.postgresql.postgresql_privs:
        {login_db: "{{ item.0 }}", roles: "{{ item.0 }}_{{ item.1.name }}", schema: "{{ item.2 }}", privs: "{{ item.1.privs }}",
         type: default_privs, objs: TABLES, usage_on_types: false, target_roles: "{{ item.0 }}_owner"}
      loop: "{{ databases | product(levels, schemas) }}"
