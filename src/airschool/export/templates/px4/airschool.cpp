/* The command `airschool`, which runs the flight mode in a task of its own. See README.md. */
#include <px4_platform_common/atomic.h>
#include <px4_platform_common/px4_config.h>
#include <px4_platform_common/tasks.h>
#include <uORB/SubscriptionBlocking.hpp>

#include "mode.h"

static constexpr uint32_t LONGEST_WAIT = 10000; // us, for a sample of the gyro
static constexpr int STACK = 4000; // bytes

static px4::atomic<airschool::Mode *> running{nullptr};
static px4::atomic<bool> stopping{false};

static int run(int, char *[])
{
	airschool::Mode *mode = running.load();
	uORB::SubscriptionBlocking<vehicle_angular_velocity_s> gyro{ORB_ID(vehicle_angular_velocity)};
	vehicle_angular_velocity_s sample{};

	while (!stopping.load()) {
		mode->update(gyro.updateBlocking(sample, LONGEST_WAIT) ? &sample : nullptr);
	}

	mode->leave();
	running.store(nullptr);
	delete mode;
	return 0;
}

static int refuse(const char *why)
{
	PX4_ERR("%s", why);
	return 1;
}

static int start()
{
	if (running.load()) { return refuse("already running"); }

	if (airschool_self_test() != 0) { return refuse("the policy failed its self-test in this build"); }

	stopping.store(false);
	running.store(new airschool::Mode());

	if (!running.load() || px4_task_spawn_cmd("airschool", SCHED_DEFAULT, SCHED_PRIORITY_ATTITUDE_CONTROL,
			PX4_STACK_ADJUSTED(STACK), run, nullptr) < 0) {
		delete running.load();
		running.store(nullptr);
		return refuse("not enough memory");
	}

	return 0;
}

extern "C" __EXPORT int airschool_main(int argc, char *argv[])
{
	const char *verb = argc == 2 ? argv[1] : "";
	const airschool::Mode *mode = running.load();

	if (strcmp(verb, "start") == 0) { return start(); }

	if (strcmp(verb, "status") != 0 && strcmp(verb, "stop") != 0) { return refuse("usage: airschool start|status|stop"); }

	if (!mode) { return refuse("not running"); }

	if (strcmp(verb, "status") == 0) {
		mode->print_status();
		return 0;
	}

	if (mode->is_armed()) { return refuse("disarm first"); }

	stopping.store(true);
	return 0;
}
