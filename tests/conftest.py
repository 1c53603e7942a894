import os

import pytest

# Most tests spend far longer compiling than solving.
os.environ.setdefault("RODFEM_CFLAGS", "-Og")


#: The slowest tests. `pytest -m long` runs them.
LONG = {
    "test_a_net_and_a_pile_are_dealt_out_by_place",
    "test_a_ball_on_a_rod_on_any_ranks",
    "test_three_ranks_reduce_as_well",
    "test_states_reels_and_rigid_motions_are_kept",
    "test_the_tubes_draw_their_figure",
    "test_friction_remembers_the_way",
    "test_the_field_picks_the_guidewires_branch[0.02-outlet0]",
    "test_the_field_picks_the_guidewires_branch[-0.02-outlet1]",
    "test_three_ranks_have_the_same_kinematics",
    "test_three_ranks_leave_for_the_same_arch",
    "test_taylor_remainders_are_second_order",
    "test_killed_on_two_ranks_and_resumed_on_others[0-1]",
    "test_vectors_and_second_derivatives_in_time[conserving]",
    "test_a_ball_strikes_a_rod_on_any_ranks",
    "test_the_conserving_scheme_holds_energy_and_momenta_over_ten_thousand_steps",
    "test_a_stopped_run_resumes_on_three_ranks",
    "test_colliding_rods_keep_their_momenta_lose_energy_and_agree_on_two_ranks",
    "test_a_stored_energy_sets_the_stress_and_is_conserved",
    "test_the_capstan_ratio",
    "test_the_forms_agree_on_any_ranks",
    "test_a_processor_with_other_vectors_shares_the_cache_and_the_answer[2]",
    "test_distant_rods_and_the_fluid_feel_a_stokeslet_on_any_ranks",
    "test_results_do_not_depend_on_the_rank_count[3]",
    "test_commands_draw_scenarios_and_result_files",
    "test_a_fixed_step_throws_a_rod_as_fine_steps_do",
    "test_tendons_reach_a_target_along_a_flat_valley",
    "test_another_solver_gives_the_same_answers[3]",
    "test_case[15 spaghetti]",
    "test_random_gaits_finish_and_close_their_ledger[1]",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in (item for item in items if item.name in LONG):
        item.add_marker("long")
