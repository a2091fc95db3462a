---
# The collection comes from ANSIBLE_COLLECTIONS_PATH, which `make molecule` sets; a prerun would install a copy.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/
scenario:
  # The first destroy clears what an interrupted run left.
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
  create_sequence: [create]
  converge_sequence: [create, converge]
  destroy_sequence: [destroy]
