import pytest

from tests.search.courses import COURSES, POOR_START, forced


@pytest.fixture
def poor_start():
    with forced(POOR_START):
        yield


@pytest.fixture(params=COURSES)
def course(request):
    with forced(COURSES[request.param]):
        yield
