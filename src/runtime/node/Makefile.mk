libruntime_a_SOURCES += \
	src/runtime/node/arrival.c \
	src/runtime/node/arrival.h \
	src/runtime/node/belongings.c \
	src/runtime/node/belongings.h \
	src/runtime/node/binding.c \
	src/runtime/node/binding.h \
	src/runtime/node/members.c \
	src/runtime/node/members.h \
	src/runtime/node/node.c \
	src/runtime/node/node.h \
	src/runtime/node/post.c \
	src/runtime/node/post.h \
	src/runtime/node/ranks.c \
	src/runtime/node/ranks.h \
	src/runtime/node/seating.c \
	src/runtime/node/seating.h \
	src/runtime/node/serve.c \
	src/runtime/node/serve.h \
	src/runtime/node/steps.c \
	src/runtime/node/steps.h \
	src/runtime/node/streams.c \
	src/runtime/node/streams.h \
	src/runtime/node/switchboard.c \
	src/runtime/node/switchboard.h \
	src/runtime/node/workers.c \
	src/runtime/node/workers.h
