#!/usr/bin/env bats
# Tests the Python module as installed by make and by pip. tests/python has the pytest suites.

load helper
load installed

setup_file() {
	install_product
}

teardown_file() {
	remove_product
}

setup() {
	common_setup
	PATH=$ROOT/opt/bin:$PATH
	SITE=$ROOT/opt/lib/python3/site-packages
	[ -e "$SITE/bufpool" ] || skip "the Python module was not built"
	wrap_program python3 PYTHONDONTWRITEBYTECODE=1
	PATH=$PWD/bin:$PATH
	export PYTHONPATH=$SITE EXAMPLES=$ROOT/opt/share/doc/bufpool
}

require_module() {
	local module

	for module; do
		python3 -c "import $module" 2>/dev/null || skip "Python's $module is missing"
	done
}

run_pytest() {
	require_module pytest "${@:2}"
	python3 -X dev -m pytest -q -p no:cacheprovider -W error::pytest.PytestUnraisableExceptionWarning \
		-W error::pytest.PytestUnhandledThreadExceptionWarning --basetemp "$PWD/tmp" \
		"$SRCDIR/tests/python/$1" 3>&-
}

@test "the module does what its page says" {
	run_pytest test_api.py
}

@test "no program can leave a page locked, keep half a change, or reach another page" {
	run_pytest test_safety.py numpy
}

@test "a signal's exception ends a wait, and any other signal changes nothing" {
	require strace
	strace -o /dev/null true || skip "tracing is not allowed"
	run_pytest test_signals.py
}

@test "a commit is whole across generators, threads and forks" {
	run_pytest test_commit_bounds.py
}

@test "the example loses no vote under gunicorn, with and without --preload" {
	run_pytest test_gunicorn.py gunicorn
}

@test "the README's worker counts" {
	bufsuper "$POOL" --size 16M --workers 8 --once -- python3 "$EXAMPLES/counter.py"
	[ "$(od -An -tu8 counter.dat)" -eq 8 ]
}

@test "the stubs agree with the module, and the examples with the stubs" {
	require_module mypy
	export MYPYPATH=$SRCDIR/lib/python
	python3 -m mypy --strict "$EXAMPLES"/{counter,votes,visits}.py "$SRCDIR/tests/bench/python.py"
	python3 -m mypy.stubtest bufpool
}

@test "pip builds the module against the installed library" {
	require_module pip setuptools wheel
	cp -r "$SRCDIR/lib/python" source
	chmod -R u+w source
	mkdir pkgconfig
	sed "s|^libdir=.*|libdir=$ROOT/opt/lib|; s|^includedir=.*|includedir=$ROOT/opt/include|" \
		"$PKG_CONFIG_LIBDIR/bufpool.pc" >pkgconfig/bufpool.pc
	install=(/usr/bin/python3 -m pip install --no-index --no-build-isolation --no-cache-dir --target site ./source)

	PKG_CONFIG_LIBDIR=$PWD run -1 "${install[@]}"
	[[ $output == *"pkg-config finds no bufpool"* ]]
	PKG_CONFIG_LIBDIR=$PWD/pkgconfig "${install[@]}"
	[ -e site/bufpool/__init__.pyi ]
	version=$(LD_LIBRARY_PATH='' PYTHONPATH=site python3 -c 'import bufpool; print(bufpool.__version__)')
	[ -d "site/bufpool-$version.dist-info" ]
}

@test "uninstall leaves nothing that Python takes for the module" {
	install_into "$PWD/root" install
	export PYTHONPATH=$PWD/root/opt/lib/python3/site-packages
	python3 -m compileall -q "$PYTHONPATH"
	install_into "$PWD/root" uninstall
	run -0 ls -A "$PYTHONPATH"
	[ -z "$output" ]
}

# configured_site [ARGUMENT...]: the folder that configure chooses for the module, or nothing.
configured_site() {
	local tree

	# A source tree that is configured in place would be refused.
	tree=$(mktemp -d -p .)
	ln -s "$SRCDIR"/{configure,.aux,lib} "$tree"
	(cd "$tree" && ./configure --no-create PKG_CONFIG=true ac_cv_header_xxhash_h=yes "$@" >&2)
	! grep -q "^HAVE_PYTHON_TRUE=''" "$tree/config.log" || sed -n 's/^pysitedir=//p' "$tree/config.log"
}

@test "configure takes a Python by name, and looks past a virtual environment" {
	unset PYTHON
	require_module venv
	/usr/bin/python3 -m venv --without-pip venv
	site=$(configured_site PYTHON=/usr/bin/python3)
	[ -n "$site" ] || skip "the system's Python has no headers"
	[ "$(PATH=$PWD/venv/bin:$PATH configured_site)" = "$site" ]
	[ -z "$(configured_site PYTHON=false)" ]
}

@test "quickstart builds the module for the Python that it tests with" {
	unset PYTHON
	mkdir -p tree/bin tree/.build/quickstart
	cp "$SRCDIR/bin/quickstart" tree/bin
	for program in apt-get autoreconf make sudo; do
		ln -s /bin/true "bin/$program"
	done
	printf '#!/bin/bash\necho "$@" >arguments\n' >tree/configure
	chmod +x tree/configure
	# As after a demo on a machine that had no Python headers then.
	touch tree/Makefile.in tree/.build/quickstart/Makefile
	printf '%s\n' "HAVE_CHECK_FALSE='#'" "HAVE_PYTHON_TRUE='#'" >tree/.build/quickstart/config.log
	tree/bin/quickstart --yes test
	[ "$(cat tree/.build/quickstart/arguments)" = PYTHON=/usr/bin/python3 ]
}
