from dataclasses import fields

import pytest

from judder.diagnosis.stored_names import STORED_TYPES, find_stored_name


@pytest.mark.parametrize("name", STORED_TYPES)
def test_table_lists_every_field_of_each_stored_class(name):
    cls = STORED_TYPES[name].import_class()
    expected = sorted(field.name for field in fields(cls) if field.init)
    assert sorted(STORED_TYPES[name].attribute_names.values()) == expected
    assert find_stored_name(cls) == name
