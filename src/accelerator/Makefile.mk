libaccelerator_a_SOURCES += \
	src/accelerator/accelerator.h \
	src/accelerator/cuda_checkpoint.c \
	src/accelerator/cuda_driver.c \
	src/accelerator/cuda_driver.h \
	src/accelerator/cuda_memory.c \
	src/accelerator/detection.c \
	src/accelerator/detection.h \
	src/accelerator/nvml.c \
	src/accelerator/nvml.h \
	src/accelerator/suspension.c \
	src/accelerator/suspension.h
